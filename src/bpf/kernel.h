/*
 * The fields of the kernel's task, scheduler and cgroup structs that we read. CO-RE finds their
 * offsets in the running kernel, so the order here does not matter. A name with "___" is another
 * kernel's spelling of the same struct.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* In place of SEC(), for trace/program_batch.h: a program that the start needs, or does not. */
#define BATCHED(section) SEC("batched/" section)
#define ON_DEMAND(section) SEC("on_demand/" section)

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000

enum cgroup_subsys_id {
	freezer_cgrp_id
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	int nr_throttled;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	void *cfs_rq; /* an array of pointers by CPU; in the newest kernels a per-CPU pointer */
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	int cpu;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttled;
	int throttle_count;
	__u64 throttled_clock_self_time; /* since 6.6 */
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_task_time; /* its name in early 5.15 */
};

struct sched_entity {
	__u64 sum_exec_runtime, prev_sum_exec_runtime;
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
};

struct mm_struct {
	unsigned long start_stack;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value; /* arm64 */
	} uw;
};

struct sigpending {
	struct {
		unsigned long sig[1];
	} signal;
};

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
};

struct thread_info {
	unsigned long flags;
	__u32 status; /* x86-64 */
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	int exit_state;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pid, tgid;
	__u64 start_time;
	unsigned long nvcsw, nivcsw;
	char comm[16];
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	int *clear_child_tid;
	struct uprobe_task *utask;
	struct sigpending pending;
	void *stack;
	struct sched_entity se;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct css_set *cgroups;
	struct io_uring_task *io_uring;
	void *worker_private;
	struct bpf_local_storage *bpf_storage;
	struct thread_struct thread;
};

/* Before 5.14, and in kernels that backport BPF. */
struct task_struct___old {
	long state;
	void *pf_io_worker; /* before 5.17 */
};

#pragma clang attribute pop

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 session_id; /* of the pass */
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

/* For a pointer that the verifier knows: a hook's argument, or bpf_get_current_task_btf(). */
static __always_inline unsigned int task_state(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((const struct task_struct___old *)task)->state;
}

/* For any other. */
static __always_inline unsigned int probed_task_state(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return BPF_CORE_READ((const struct task_struct___old *)task, state);
}

/* A pointer as a plain number, for a function that is not static. A cast does not fool the
 * verifier. */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 address = (__u64)pointer;

	/* With CAP_PERFMON a pointer may be negated, and is then a number. It saves a call. */
	asm("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}
