/* What execsnoop shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

/* With the path, the largest that a per-CPU map's value allows. */
#define EXEC_ARGUMENTS_SIZE (28 * 1024)
#define EXEC_PATH_SIZE 2048

struct exec_event {
	struct task_event task;
	__u32 parent_pid, uid, cpu;
	__s32 result;
	char parent_comm[COMM_SIZE];
	bool interpreted; /* the kernel has put an interpreter before the path among the arguments
			   */
	bool cut;
	char padding[6];
	/* The path and then the arguments from argv[0] on, each ending in a NUL unless it is cut.
	 */
	char text[];
};

struct exec_calls {
	__s32 execve, execveat;
};
