/* What the kernel side keeps for each traced thread. Probes in other objects share the map. */
#pragma once

#include "bpf/events.h"
#include "bpf/kernel.h"
#include "bpf/quota.h"
#include "bpf/thread_work.h"

#define PID_BITS 22

/* What every transition touches comes first. */
struct traced_thread {
	struct ledger ledger;
	struct sampler blocked_sampler, queued_sampler;
	struct quota_mark quota;
	__u32 shifts_version; /* of the next three */
	__u8 threshold_shift, stretch_shift, sample_shift;
	__u8 span_count;
	bool preempted;   /* it went from running straight to a run queue */
	bool woken_early; /* a wake-up came while it was still on its way to sleep */
	bool owes_user_stack, owes_fault;
	bool left_in_call; /* with sys_exit: it was in a system call when it last lost its CPU */
	bool exited;
	struct span spans[MAX_SPANS]; /* chosen since it last ran, and not yet sent */
	struct period closed;
	struct identity identity;
	struct thread_work work;
	__u64 refused_ns; /* when a file lock was last refused to it */
	__u32 refused_fd;
	__u32 sample_number; /* of on-CPU samples, from a random start */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct traced_thread);
} traced_threads SEC(".maps");

static __always_inline struct traced_thread *traced(struct task_struct *task)
{
	/* Most bystanders have no storage at all, and one load spares them the call. */
	return task->bpf_storage ? bpf_task_storage_get(&traced_threads, task, NULL, 0) : NULL;
}

static __always_inline __u32 target_mark(const struct task_struct *task)
{
	return (__u32)task->tgid % TARGET_MARKS;
}

static __always_inline __u64 make_task_key(__u64 start_time, __u32 pid)
{
	return start_time << PID_BITS | pid;
}

static __always_inline __u64 task_key(const struct task_struct *task)
{
	return make_task_key(BPF_CORE_READ(task, start_time), BPF_CORE_READ(task, pid));
}

/* Its css_set, which stands for its place in every hierarchy, of v1 or v2. */
static __always_inline __u64 task_service(const struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, cgroups);
}

/* `thread` is the task's, or NULL. */
static __noinline __attribute__((unused)) void identify(struct identity *identity,
							const struct task_struct *task,
							const struct traced_thread *thread)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	/* Only an exec changes a thread's ids. */
	bool has_ids =
		thread && thread->identity.key % (1 << PID_BITS) == (__u32)BPF_CORE_READ(task, pid);
	__u32 tid = has_ids ? 0 : pid_number((__u64)pid);

	if (thread) {
		*identity = thread->identity;
	} else {
		identity->key = task_key(task);
		identity->process_key = task_key(leader);
		identity->process_start_ns = BPF_CORE_READ(leader, start_time);
		identity->parent_pid = task_pid(BPF_CORE_READ(leader, real_parent));
		identity->kernel_thread = BPF_CORE_READ(task, flags) & PF_KTHREAD;
		identity->idle_task = !BPF_CORE_READ(task, pid);
	}
	if (tid) {
		const struct upid *inner = pid_at_level(pid, BPF_CORE_READ(pid, level));

		identity->inner_tid = BPF_CORE_READ(inner, nr);
		identity->inner_namespace = BPF_CORE_READ(inner, ns, ns.inum);
		identity->nested = identity->inner_namespace != target_filter.pid_namespace;
		identity->tid = tid;
		identity->pid = task_tid(leader);
	}
	/* A task that was reaped has no pid left, and perhaps no leader. */
	if (pid && identity->tid)
		BPF_CORE_READ_STR_INTO(&identity->process_comm, leader, comm);
	identity->service = task_service(task);
	BPF_CORE_READ_STR_INTO(&identity->comm, task, comm);
}
