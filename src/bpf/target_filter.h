/* Which tasks a BPF program is about. trace/target.c fills this in before the program loads. */
#pragma once

#include <linux/types.h>

#define COMM_SIZE 16
#define TARGET_MAX_IDS 1024
#define TARGET_MAX_CGROUPS 256

enum target_mode {
	TARGET_NONE,
	TARGET_ALL,
	TARGET_PIDS,
	TARGET_TIDS,
	TARGET_COMM,
	TARGET_CGROUP,
	TARGET_COMMAND, /* one pid, from its exec on */
	/* Only in the tables of options: it becomes cgroups or pids. */
	TARGET_CONTAINER,
};

/* The start of a cgroup's own name, padded with zeros. */
struct cgroup_name {
	char text[64];
};

struct target_filter {
	__u32 mode;
	__u32 with_descendants;
	__u32 pid_namespace; /* the inode number of ours */
	__u32 own_pid;
	__u64 chosen_ns; /* a task with a listed id that started later has only reused the id */
	__u64 cgroup_id; /* or 0, for the cgroups whose names are in a map */
	__u32 cgroup_hierarchy; /* 0 for cgroup v2 */
	char comm[COMM_SIZE];
};
