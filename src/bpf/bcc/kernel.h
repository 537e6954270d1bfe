/* The kernel's fields that only the tools read; see bpf/kernel.h. */
#pragma once

#include "bpf/kernel_files.h"

#define SIGNAL_GROUP_EXIT 0x4
#define S_IFREG 0100000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cfs_rq___tools {
	struct rq___tools *rq;
};

/* Since 6.12 a task that went to sleep may stay queued for a while, and is counted apart. */
struct cfs_rq___delayed {
	unsigned int h_nr_delayed;
};

struct cfs_rq___runnable {
	unsigned int h_nr_queued, h_nr_runnable;
};

struct rq___tools {
	unsigned int nr_running;
	struct cfs_rq cfs;
	struct list_head cfs_tasks;
};

struct sched_entity___tools {
	struct list_head group_node;
	unsigned char sched_delayed;
	__u64 sum_exec_runtime;
};

struct signal_struct___tools {
	struct {
		int counter;
	} live;
	unsigned int flags;
	int group_exit_code;
	__u64 sum_sched_runtime;
};

struct cred___tools {
	struct {
		unsigned int val;
	} uid;
};

struct mm_struct___tools {
	unsigned long arg_start, arg_end;
};

struct task_struct___tools {
	struct sched_entity___tools se;
	struct signal_struct___tools *signal;
	const struct cred___tools *real_cred;
	struct mm_struct___tools *mm;
	int exit_code;
};

struct linux_binprm___tools {
	const char *filename, *interp;
};

struct kernel_siginfo___tools {
	int si_code;
};

struct irqaction___tools {
	const char *name;
};

struct super_block___tools {
	__u32 s_dev;
};

struct inode___tools {
	struct super_block___tools *i_sb;
	void *i_private;
	__u32 i_generation;
};

struct dentry___tools {
	struct inode *d_inode;
};

#pragma clang attribute pop

static __always_inline const struct task_struct___tools *more_of(const struct task_struct *task)
{
	return (const void *)task;
}
