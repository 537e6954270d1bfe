/* Samples how many tasks wait for each CPU. */
#define TALLY_COUNTERS struct histogram
#define TALLY_DENSE_COUNT 1
#include "bpf/bcc/kernel.h"
#include "bpf/bcc/tally.h"

#define MAX_WALKED 256

/* Whether some tasks are not ours to count: those of other cgroups or PID namespaces. */
const volatile bool only_targets;

/* The CPU's own count takes in every scheduling class and every cgroup. */
static __always_inline __u32 count_all(const struct rq___tools *rq,
				       const struct task_struct *current)
{
	const void *fair = __builtin_preserve_access_index(&rq->cfs);
	const struct cfs_rq___runnable *newer = fair;
	const struct cfs_rq___delayed *older = fair;
	int count = BPF_CORE_READ(rq, nr_running) - (BPF_CORE_READ(current, pid) != 0);

	if (bpf_core_field_exists(newer->h_nr_runnable))
		count -= BPF_CORE_READ(newer, h_nr_queued) - BPF_CORE_READ(newer, h_nr_runnable);
	else if (bpf_core_field_exists(older->h_nr_delayed))
		count -= BPF_CORE_READ(older, h_nr_delayed);
	return count > 0 ? count : 0;
}

__noinline int is_waiting_target(__u64 node, __u64 current)
{
	const struct task_struct___tools *task =
		(const void *)node -
		bpf_core_field_offset(struct task_struct___tools, se.group_node);

	if ((__u64)task == current)
		return false;
	if (bpf_core_field_exists(task->se.sched_delayed) && BPF_CORE_READ(task, se.sched_delayed))
		return false;
	return task_is_target((__u64)task);
}

/* -1 if another CPU took a task off the list meanwhile, so that the walk never came back. */
static __always_inline int count_targets(const struct rq___tools *rq, __u64 current)
{
	const struct list_head *head = __builtin_preserve_access_index(&rq->cfs_tasks);
	const struct list_head *node = BPF_CORE_READ(head, next);
	int count = 0;

	for (__u32 i = 0; i < MAX_WALKED && node != head; i++) {
		count += is_waiting_target((__u64)node, current) & 1;
		node = BPF_CORE_READ(node, next);
	}
	return node == head || BPF_CORE_READ(rq, nr_running) > MAX_WALKED ? count : -1;
}

SEC("perf_event")
int on_sample(void *ctx)
{
	const struct task_struct *current = (const void *)bpf_get_current_task();
	const struct cfs_rq___tools *queue = (const void *)BPF_CORE_READ(current, se.cfs_rq);
	const struct rq___tools *rq = BPF_CORE_READ(queue, rq);
	int length = only_targets ? count_targets(rq, (__u64)current) : (int)count_all(rq, current);

	if (length < 0)
		return 0;

	struct keyed_tally *tally =
		keyed_tally((struct tally_key){ .id = bpf_get_smp_processor_id() });
	__u64 slot = length < HISTOGRAM_SLOTS ? length : HISTOGRAM_SLOTS - 1;

	if (!tally)
		return 0;
	barrier_var(slot);
	tally_add(&tally->counters.slots[slot % HISTOGRAM_SLOTS], 1);
	tally_add(&tally->counters.total, length);
	return 0;
}
