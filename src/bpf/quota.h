/*
 * CPU quotas. The scheduler has no tracepoint for throttling: a throttled thread looks preempted,
 * and gets no wake-up. So we read the state of its run queue, and that queue's throttled clock.
 */
#pragma once

#include "bpf/files.h"

#define MAX_GROUP_DEPTH 16
#define NO_QUOTA (~0ULL)

/* How a task's run queue stood when the task joined it. */
struct quota_mark {
	__u64 queue;
	__u64 throttled_ns; /* of that queue, ever */
	__u64 group;        /* the struct task_group whose quota ran out, if one had */
	__u64 earlier_ns;   /* throttled in this wait, on the CPUs that the task was moved from */
};

/* Holds nothing. All per-CPU data lies as far apart as the copies of its one element. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} percpu_offsets SEC(".maps");

static __always_inline bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

static __always_inline const __u64 *throttled_clock(const struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return &queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return &queue->throttled_clock_pelt_time;
	return &queue->throttled_clock_task_time;
}

/* A parent of the task's cgroup may be the one with the quota. */
__noinline __u64 throttling_group(__u64 address)
{
	const struct task_struct *task = (const void *)address;
	const struct sched_entity *entity = __builtin_preserve_access_index(&task->se);

	for (int i = 0; i < MAX_GROUP_DEPTH && entity; i++) {
		const struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);

		if (BPF_CORE_READ_BITFIELD_PROBED(queue, throttled))
			return (__u64)BPF_CORE_READ(queue, tg);
		entity = BPF_CORE_READ(entity, parent);
	}
	return 0;
}

/* For a task that starts to wait for a CPU. Returns the state that it waits in. */
static __always_inline enum thread_state quota_mark(struct quota_mark *mark,
						    const struct task_struct *task)
{
	if (!kernel_has_quotas())
		return STATE_RUNNABLE;

	const struct cfs_rq *queue = task->se.cfs_rq;

	mark->queue = (__u64)queue;
	mark->throttled_ns = *throttled_clock(queue);
	mark->group = mark->earlier_ns = 0;
	if (queue->throttle_count <= 0)
		return STATE_RUNNABLE;
	mark->group = throttling_group(as_number(task));
	return STATE_THROTTLED;
}

/* For a task that gets a CPU: how much of its wait the quota caused. */
static __always_inline __u64 quota_share_ns(const struct quota_mark *mark,
					    const struct task_struct *task, bool began_throttled,
					    __u64 wait_ns)
{
	if (!kernel_has_quotas())
		return 0;

	const struct cfs_rq *queue = task->se.cfs_rq;
	__u64 share_ns =
		(__u64)queue == mark->queue ? *throttled_clock(queue) - mark->throttled_ns : 0;

	if (!share_ns && began_throttled)
		return wait_ns;
	share_ns += mark->earlier_ns;
	return share_ns < wait_ns ? share_ns : wait_ns;
}

/* The run queue that the group of `queue` has on another CPU, or NULL. */
static __always_inline const struct cfs_rq *queue_on_cpu(const struct cfs_rq *queue, __u32 cpu)
{
	const struct cfs_rq *const *queues = BPF_CORE_READ(queue, tg, cfs_rq);
	const struct cfs_rq *found = NULL;
	__u32 own_cpu = BPF_CORE_READ(queue, rq, cpu), zero = 0;

	bpf_probe_read_kernel(&found, sizeof(__u64), queues + own_cpu);
	if (found == queue) {
		bpf_probe_read_kernel(&found, sizeof(__u64), queues + cpu);
		return found;
	}
	if (!settings.can_find_percpu)
		return NULL;

	__u64 here = as_number(bpf_map_lookup_percpu_elem(&percpu_offsets, &zero, own_cpu));
	__u64 there = as_number(bpf_map_lookup_percpu_elem(&percpu_offsets, &zero, cpu));

	return (const void *)((__u64)queue + there - here);
}

/*
 * For a task that has waited `wait_ns` and is about to move to `cpu`, as most do right after their
 * wake-up. Each CPU's queue is throttled by itself. Returns the state that the task waits in there.
 */
static __always_inline enum thread_state quota_move(struct quota_mark *mark,
						    const struct task_struct *task, __u32 cpu,
						    enum thread_state state, __u64 wait_ns)
{
	if (!kernel_has_quotas())
		return state;

	const struct cfs_rq *queue = queue_on_cpu(BPF_CORE_READ(task, se.cfs_rq), cpu);

	if (!queue)
		return state;
	mark->earlier_ns = quota_share_ns(mark, task, state == STATE_THROTTLED, wait_ns);
	mark->queue = (__u64)queue;
	bpf_probe_read_kernel(&mark->throttled_ns, sizeof(__u64), throttled_clock(queue));
	return BPF_CORE_READ(queue, throttle_count) > 0 ? STATE_THROTTLED : STATE_RUNNABLE;
}

static __always_inline const struct task_group *
nearest_throttled_group(const struct task_struct *task)
{
	const struct task_group *group = BPF_CORE_READ(task, se.cfs_rq, tg);

	for (int i = 0; i < MAX_GROUP_DEPTH && group; i++) {
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA &&
		    BPF_CORE_READ(group, cfs_bandwidth.nr_throttled))
			break;
		group = BPF_CORE_READ(group, parent);
	}
	return group;
}

static __always_inline void add_cgroup_path(struct stack_record *record, __u32 slot,
					    const struct cgroup *cgroup, __u16 *path_size)
{
	bool whole = false;

	for (int i = 0; i < MAX_GROUP_DEPTH; i++) {
		const struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

		whole = !parent;
		if (whole)
			break;

		int size = add_name(slot, *path_size, (__u64)BPF_CORE_READ(cgroup, kn, name));

		if (!size)
			break;
		*path_size += size;
		cgroup = parent;
	}
	*path_size = end_path(record, *path_size, whole);
}

/* Adds the quota that held the task, and the path of its cgroup. */
__noinline int add_quota(__u32 slot, __u64 task, __u64 known_group)
{
	struct stack_record *record = record_in(slot);

	if (!record || !kernel_has_quotas())
		return 0;

	const struct task_group *group = known_group ? (const void *)known_group
						     : nearest_throttled_group((const void *)task);
	const struct cgroup *cgroup = BPF_CORE_READ(group, css.cgroup);

	if (!cgroup || BPF_CORE_READ(group, cfs_bandwidth.quota) == NO_QUOTA)
		return 0;
	record->quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
	record->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
	add_cgroup_path(record, slot, cgroup, &record->cgroup_size);
	return 0;
}
