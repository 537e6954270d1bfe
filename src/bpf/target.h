/* The kernel side of target_filter.h: ids in our PID namespace, and which tasks are targets. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/target_filter.h"

#define MAX_PID_NAMESPACE_LEVEL 32
#define MAX_ANCESTORS 64
#define MAX_CGROUP_HIERARCHIES 20
#define MAX_CGROUP_DEPTH 32

const volatile struct target_filter target_filter;

/* The pids or tids that the user listed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TARGET_MAX_IDS);
	__type(key, __u32);
	__type(value, __u8);
} target_ids SEC(".maps");

/* Those of containers. A name outlasts a restart, and is the same in every cgroup namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TARGET_MAX_CGROUPS);
	__type(key, struct cgroup_name);
	__type(value, __u8);
} target_cgroups SEC(".maps");

static __always_inline const struct upid *pid_at_level(const struct pid *pid, __u32 level)
{
	return (const void *)&pid->numbers[0] + (__u64)level * bpf_core_type_size(struct upid);
}

/*
 * Functions that are not static are verified once, whoever calls them, which keeps loading fast.
 * They can take kernel pointers only as numbers.
 */

/* The number of a struct pid in our namespace, or 0 if it has none there. */
__noinline int pid_number(__u64 address)
{
	const struct pid *pid = (const void *)address;
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_PID_NAMESPACE_LEVEL && level <= deepest; level++) {
		const struct upid *upid = pid_at_level(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == target_filter.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline __u32 task_tid(const struct task_struct *task)
{
	return pid_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 task_pid(const struct task_struct *task)
{
	return pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline const struct cgroup *task_cgroup(const struct task_struct *task)
{
	const struct css_set *set = BPF_CORE_READ(task, cgroups);
	const struct list_head *head = __builtin_preserve_access_index(&set->cgrp_links);
	const struct list_head *node = head;

	if (!target_filter.cgroup_hierarchy)
		return BPF_CORE_READ(set, dfl_cgrp);
	for (int i = 0; i < MAX_CGROUP_HIERARCHIES; i++) {
		node = BPF_CORE_READ(node, next);
		if (node == head)
			break;

		const struct cgrp_cset_link *link =
			(const void *)node -
			bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) ==
		    target_filter.cgroup_hierarchy)
			return cgroup;
	}
	return NULL;
}

static __always_inline bool is_wanted_cgroup(const struct cgroup *cgroup)
{
	if (target_filter.cgroup_id)
		return BPF_CORE_READ(cgroup, kn, id) == target_filter.cgroup_id;

	struct cgroup_name name = {};

	bpf_probe_read_kernel_str(name.text, sizeof(name.text), BPF_CORE_READ(cgroup, kn, name));
	return bpf_map_lookup_elem(&target_cgroups, &name);
}

/* Whether the task is in a cgroup of the filter, or one below it. */
__noinline int task_in_cgroup(__u64 address)
{
	const struct cgroup *cgroup = task_cgroup((const void *)address);

	for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
		if (is_wanted_cgroup(cgroup))
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool is_listed(const struct task_struct *task, __u32 id)
{
	return bpf_map_lookup_elem(&target_ids, &id) &&
	       BPF_CORE_READ(task, start_time) <= target_filter.chosen_ns;
}

static __always_inline bool descends_from_listed(const struct task_struct *task)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		task = BPF_CORE_READ(task, group_leader);

		__u32 pid = task_tid(task);

		if (is_listed(task, pid))
			return true;
		if (!pid || !target_filter.with_descendants)
			break;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

static __always_inline bool has_wanted_comm(const struct task_struct *task)
{
	char comm[COMM_SIZE] = {};

	BPF_CORE_READ_STR_INTO(&comm, task, group_leader, comm);
	for (int i = 0; i < COMM_SIZE; i++)
		if (comm[i] != target_filter.comm[i])
			return false;
	return true;
}

/* Never wallprof itself, nor a task outside its PID namespace. */
__noinline int task_is_target(__u64 address)
{
	const struct task_struct *task = (const void *)address;
	__u32 pid = task_pid(task);

	if (!pid || pid == target_filter.own_pid)
		return false;
	switch (target_filter.mode) {
	case TARGET_ALL:
		return true;
	case TARGET_PIDS:
	case TARGET_COMMAND:
		return descends_from_listed(task);
	case TARGET_TIDS:
		return is_listed(task, task_tid(task));
	case TARGET_COMM:
		return has_wanted_comm(task);
	case TARGET_CGROUP:
		return task_in_cgroup(address);
	default:
		return false;
	}
}
