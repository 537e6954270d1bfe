/* What killsnoop shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

#define SIGNAL_LIMIT 64

enum signal_origin {
	SENT_BY_TASK,
	SENT_BY_KERNEL,
	SENT_FROM_OUTSIDE, /* by a task outside our PID namespace */
};

struct signal_event {
	struct task_event sender; /* only the time, unless SENT_BY_TASK */
	__s32 target_pid;         /* of a failed call: its argument */
	__s32 target_tid;         /* 0 for a signal to the whole process */
	__s32 signal, result;
	__u64 origin;
};

/* The numbers of the system calls that send a signal. */
struct signal_calls {
	__s32 kill, tkill, tgkill, sigqueue, tgsigqueue, pidfd_send;
};

/* For user space, which knows the numbers. */
#define SIGNAL_CALLS                                                                  \
	((struct signal_calls){ SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, \
				SYS_rt_tgsigqueueinfo, SYS_pidfd_send_signal })

struct signal_settings {
	struct signal_calls calls;
	__u32 only_target;
	bool only_failures, some_signals;
	bool wanted[SIGNAL_LIMIT + 1];
};
