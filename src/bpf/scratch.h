/* Building a record of varying size. */
#pragma once

#include "bpf/events.h"
#include "bpf/kernel.h"

const volatile struct recorder_settings settings;
volatile struct recorder_control control;
struct loss_counter losses[KERNEL_LOSS_COUNT];
__u64 live_threads;

/* The first of bpf/recorder/stack_rings.h. It also takes every RECORD_RUNTIME. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} stack_ring SEC(".maps");

/* User space sets the sizes. The first slot is the iterator's, and the CPUs' follow. */
#define ITERATOR_SLOT 0
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct stack_record));
} scratch SEC(".maps");

static __always_inline void count_loss(enum kernel_loss cause, __u64 events, __u64 ns)
{
	__sync_fetch_and_add(&losses[cause].events, events);
	/* LLVM turns adding a constant 0 into an atomic OR, which arm64 lacks before Linux 5.18. */
	if (ns)
		__sync_fetch_and_add(&losses[cause].ns, ns);
}

static __always_inline __u32 cpu_slot(enum scratch_slot slot)
{
	return 1 + bpf_get_smp_processor_id() * SLOTS_PER_CPU + slot;
}

static __always_inline struct stack_record *record_in(__u32 slot)
{
	return bpf_map_lookup_elem(&scratch, &slot);
}

/* Where the next part goes, with room for half of RECORD_EXTRA_SIZE and a user stack. */
static __always_inline char *record_tail(struct stack_record *record)
{
	__u64 used = record->header.size - sizeof(*record);

	barrier_var(used);
	if (used > RECORD_EXTRA_SIZE / 2)
		used = RECORD_EXTRA_SIZE / 2;
	return (char *)(record + 1) + used;
}

static __always_inline void record_grow(struct stack_record *record, __u32 size)
{
	record->header.size += (size + 7) & ~7U;
}

static __always_inline __u64 span_weights(const struct span *spans, __u32 count)
{
	__u64 sum_ns = 0;

	for (__u32 i = 0; i < MAX_SPANS; i++)
		if (i < count)
			sum_ns += spans[i].weight_ns;
	return sum_ns;
}
