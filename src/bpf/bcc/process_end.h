/* Tells which thread's exit ends its process. That need not be the first thread's. */
#pragma once

#include <linux/errno.h>

#include "bpf/bcc/kernel.h"

struct process_identity {
	__u64 start_ns, signal;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct process_identity);
	__type(value, __u8);
} ended_processes SEC(".maps");

/* In sched_process_exit: true for one thread of each process. */
static __always_inline bool ends_process(const struct task_struct *task)
{
	const struct task_struct___tools *more = more_of(task);
	const struct signal_struct___tools *signal = BPF_CORE_READ(more, signal);
	struct process_identity process = { BPF_CORE_READ(task, group_leader, start_time),
					    (__u64)signal };
	const __u8 ended = 1;

	/* Threads that exit together can all find that none is left. */
	return !BPF_CORE_READ(signal, live.counter) &&
	       (int)bpf_map_update_elem(&ended_processes, &process, &ended, BPF_NOEXIST) != -EEXIST;
}
