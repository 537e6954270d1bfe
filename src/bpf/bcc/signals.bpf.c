/* Reports signals as the kernel makes them, and the calls to send one that made none. */
#include "bpf/bcc/signals.h"
#include "bpf/bcc/kernel.h"
#include "bpf/bcc/ring.h"
#include "bpf/bcc/signal_origin.h"
#include "bpf/syscall.h"

#include <linux/errno.h>

#define TRACE_SIGNAL_OVERFLOW_FAIL 3

const volatile struct signal_settings settings;

static __always_inline bool is_wanted(const struct signal_event *event)
{
	__u64 signal = (__u32)event->signal;

	if (settings.only_failures && !event->result)
		return false;
	if (settings.only_target && settings.only_target != (__u32)event->target_pid &&
	    settings.only_target != (__u32)event->target_tid)
		return false;
	barrier_var(signal);
	return !settings.some_signals || (signal <= SIGNAL_LIMIT && settings.wanted[signal]);
}

/* Raw, since `info` is not always a pointer. */
SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, struct kernel_siginfo___tools *info, struct task_struct *target,
	     int to_process, int outcome)
{
	const struct task_struct *current = (const void *)bpf_get_current_task();
	bool from_task = signal_comes_from_task(info, &settings.calls);
	struct signal_event event = {
		.target_pid = task_pid(target),
		.target_tid = to_process ? 0 : task_tid(target),
		.signal = signal,
		.result = outcome == TRACE_SIGNAL_OVERFLOW_FAIL ? -EAGAIN : 0,
		.origin = from_task ? SENT_FROM_OUTSIDE : SENT_BY_KERNEL,
	};

	/* A task's failure is reported when its call returns. */
	if ((from_task && event.result) || !is_wanted(&event))
		return 0;
	/* -p chooses senders; a cgroup or a PID namespace may hold either end. */
	if (!(from_task && task_is_target((__u64)current)) &&
	    (target_filter.mode == TARGET_PIDS || !task_is_target((__u64)target)))
		return 0;
	event.sender.time_ns = bpf_ktime_get_ns();
	if (from_task && task_pid(current)) {
		event.origin = SENT_BY_TASK;
		describe_task(&event.sender, current);
	}
	send_event(&event, sizeof(event));
	return 0;
}

/* Since 6.9 the struct pid hangs on the inode, and before that on the file. */
static __always_inline int pid_of_pidfd(const struct task_struct *task, __u32 fd)
{
	const struct file *file = file_of(task, fd);
	const struct inode___tools *inode = (const void *)BPF_CORE_READ(file, f_inode);

	return pid_number((__u64)BPF_CORE_READ(inode, i_private))
		       ?: pid_number((__u64)BPF_CORE_READ(file, private_data));
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, const void *regs, long result)
{
	int number = syscall_number(regs);
	const volatile struct signal_calls *calls = &settings.calls;
	bool names_both = number == calls->tgkill || number == calls->tgsigqueue;

	if (!is_signal_call(calls, number))
		return 0;

	const struct task_struct *current = (const void *)bpf_get_current_task();
	int first = syscall_argument(regs, 0), second = syscall_argument(regs, 1);
	struct signal_event event = {
		.target_pid = number == calls->pidfd_send ? pid_of_pidfd(current, first) : first,
		.target_tid = names_both               ? second
			      : number == calls->tkill ? first
						       : 0,
		.signal = names_both ? (int)syscall_argument(regs, 2) : second,
		.result = result,
	};

	/* Signal 0 only asks whether the target exists. */
	if ((!result && event.signal) || !is_wanted(&event) || !task_is_target((__u64)current))
		return 0;
	describe_task(&event.sender, current);
	send_event(&event, sizeof(event));
	return 0;
}
