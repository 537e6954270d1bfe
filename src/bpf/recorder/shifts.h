/* How sparsely each thread is recorded. record/pace/ decides that, and this applies it. */
#pragma once

#include "bpf/scratch.h"
#include "bpf/traced_thread.h"

/* By identity.process_key; and by identity.service, for the young processes there. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_RAISED_SHARES);
	__type(key, __u64);
	__type(value, struct share_shifts);
} raised_shares SEC(".maps");

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

/* Returns those of the threshold, the stretch and the on-CPU samples, a byte each. */
__noinline int find_shifts(__u64 process_key, __u64 process_start_ns, __u64 task)
{
	const struct share_shifts *share = bpf_map_lookup_elem(&raised_shares, &process_key);
	__u32 threshold = larger(control.threshold_shift, share ? share->waits : 0);
	__u32 samples = share ? share->samples : 0;

	if (process_start_ns > control.young_since_ns) {
		__u64 service = task_service((const void *)task);

		share = bpf_map_lookup_elem(&raised_shares, &service);
		if (share) {
			threshold = larger(threshold, share->waits);
			samples = larger(samples, share->samples);
		}
	}
	return threshold | larger(threshold, control.stretch_shift) << 8 | samples << 16;
}

/*
 * Comes before a wait or a sample is weighed. A change thus takes effect at a time that has nothing
 * to do with where the sampler's points lie, which would bias the weights.
 */
static __always_inline void refresh_shifts(struct traced_thread *thread,
					   const struct task_struct *task)
{
	__u32 version = control.shifts_version;

	if (__builtin_expect(thread->shifts_version == version, 1))
		return;

	__u32 shifts = find_shifts(thread->identity.process_key, thread->identity.process_start_ns,
				   as_number(task));

	thread->shifts_version = version;
	thread->threshold_shift = shifts;
	thread->stretch_shift = shifts >> 8;
	thread->sample_shift = shifts >> 16;
}

/* The weight to record an on-CPU sample with, or 0 to leave it out. */
static __always_inline __u64 weigh_cpu_sample(struct traced_thread *thread,
					      const struct task_struct *task)
{
	refresh_shifts(thread, task);

	__u32 shift = thread->sample_shift;

	return ++thread->sample_number & ((1U << shift) - 1) ? 0 : settings.cpu_period_ns << shift;
}
