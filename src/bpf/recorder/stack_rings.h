/* Sending a record, through the ring of its group of CPUs. */
#pragma once

#include "bpf/scratch.h"

/*
 * Those after stack_ring. They are not in a map of maps, since the kernel waits for an RCU grace
 * period to store one there. User space creates only those that are used.
 */
#define FURTHER_RINGS(X) \
	X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

#define DEFINE_RING(number)                         \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
	} stack_ring_##number SEC(".maps");
FURTHER_RINGS(DEFINE_RING)

static __always_inline void *ring_at(__u32 index)
{
#define PICK_RING(number)                    \
	if (settings.ring_count <= (number)) \
		return &stack_ring;          \
	if (index == (number))               \
		return &stack_ring_##number;
	FURTHER_RINGS(PICK_RING)
	return &stack_ring;
}

__noinline int ring_fill(__u32 index)
{
	return bpf_ringbuf_query(ring_at(index), BPF_RB_AVAIL_DATA);
}

/* User space merges the rings by time, so a busy group of CPUs can borrow another's. */
__noinline int emptiest_ring(void)
{
	__u64 least = -1;

	for (__u32 index = settings.ring_count; index--;) {
		__u64 ranked = (__u64)(__u32)ring_fill(index) * MAX_STACK_RINGS + index;

		least = ranked < least ? ranked : least;
	}
	return least % MAX_STACK_RINGS;
}

/*
 * If even the emptiest ring is half full, user space is not steering. So every threshold rises
 * here: it doubles with each further 1/32 of a ring. User space brings it down again. A thread
 * sends one wait for each T at most, so T stops where all together would use 1/32 of the budget.
 */
static __always_inline void ease_pressure(__u64 fill)
{
	__u32 shift = control.threshold_shift;

	if (fill < control.raise_at_fill || shift >= SAMPLER_MAX_SHIFT)
		return;
	if ((settings.threshold_ns << shift) > live_threads * 32000000000ULL / settings.max_rate)
		return;
	control.raise_at_fill = fill + settings.ring_size / 32;
	control.threshold_shift = shift + 1;
	__sync_fetch_and_add(&control.shifts_version, 1);
}

__noinline int send_through(__u32 slot, __u32 index, __u64 fill)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;

	__u64 size = record->header.size, wake_at = settings.ring_size / 8;
	/* User space looks on a timer: waking it would cost more than the record. */
	__u64 flags = fill < wake_at && fill + size + 8 >= wake_at ? BPF_RB_FORCE_WAKEUP
								   : BPF_RB_NO_WAKEUP;

	record->header.sent_ns = bpf_ktime_get_ns();
	barrier_var(size);
	if (size > sizeof(*record) + RECORD_EXTRA_SIZE + settings.stack_size)
		return 0;
	if (bpf_ringbuf_output(ring_at(index), record, size, flags))
		count_loss(LOSS_RING_FULL, 1, span_weights(record->spans, record->span_count));
	return 0;
}

__noinline int record_send(__u32 slot)
{
	__u32 index = bpf_get_smp_processor_id() / settings.cpus_per_ring % settings.ring_count;
	__u32 fill = ring_fill(index);

	if (fill >= settings.ring_size / 2) {
		index = emptiest_ring();
		fill = ring_fill(index);
		ease_pressure(fill);
	}
	return send_through(slot, index, fill);
}
