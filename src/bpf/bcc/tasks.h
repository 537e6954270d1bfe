/*
 * For hooks that fire too often to ask task_is_target() each time. A target gets task storage when
 * tracing starts or when it is born, never under the scheduler's locks; to any other task, such a
 * hook costs one load.
 */
#pragma once

#include "bpf/bcc/tool.h"

struct watched_task {
	__u64 since_ns; /* the tool's own; 0 at first, and after a change of cgroup */
	__u64 cgroups;  /* the css_set that `in_cgroup` was decided for */
	__u32 pid, tid;
	bool in_cgroup;
	bool seen;    /* the tool's own; false at first */
	bool arrived; /* the tool's own */
	bool newborn; /* born while tracing; the tool may clear it */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct watched_task);
} watched_tasks SEC(".maps");

/* If not 0, only the children of this process are targets. */
const volatile __u32 wanted_parent;

/* NULL unless the task is a target. */
static __always_inline struct watched_task *watched(struct task_struct *task)
{
	if (!task->bpf_storage)
		return NULL;

	struct watched_task *state = bpf_task_storage_get(&watched_tasks, task, NULL, 0);

	if (!state || target_filter.mode != TARGET_CGROUP)
		return state;
	if (state->cgroups != (__u64)task->cgroups) {
		state->cgroups = (__u64)task->cgroups;
		state->in_cgroup = task_in_cgroup(as_number(task));
		state->since_ns = 0;
		state->seen = false;
	}
	return state->in_cgroup ? state : NULL;
}

static __always_inline bool may_be_target(struct task_struct *task)
{
	if (wanted_parent && task_pid(BPF_CORE_READ(task, real_parent)) != wanted_parent)
		return false;
	if (target_filter.mode != TARGET_CGROUP)
		return task_is_target(as_number(task));

	/* Any task may be moved into the cgroup later. */
	__u32 pid = task_pid(task);

	return pid && pid != target_filter.own_pid;
}

static __noinline int watch(struct task_struct *task, bool newborn)
{
	if (!may_be_target(task))
		return 0;

	struct watched_task *state =
		bpf_task_storage_get(&watched_tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* The loser of a race to create it is refused, but finds it now. */
	if (!state)
		state = bpf_task_storage_get(&watched_tasks, task, NULL, 0);
	if (!state) {
		count_loss(TOOL_LOSS_NO_MEMORY);
		return 0;
	}
	state->pid = task_pid(task);
	state->tid = task_tid(task);
	state->newborn |= newborn;
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(watch_child, struct task_struct *parent, struct task_struct *child)
{
	return watch(child, true);
}

/* A command is a target from its exec on, and an exec can change a thread's id. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(watch_exec, struct task_struct *task)
{
	return watch(task, false);
}

SEC("iter/task")
int watch_existing(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	return task && target_filter.mode != TARGET_COMMAND ? watch(task, false) : 0;
}
