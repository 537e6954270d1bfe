/* Reports the end of each process, or of each thread. */
#include "bpf/bcc/exits.h"
#include "bpf/bcc/process_end.h"
#include "bpf/bcc/ring.h"

const volatile bool per_thread, only_failures;

static __always_inline int exit_status(const struct task_struct *task)
{
	const struct task_struct___tools *more = more_of(task);

	if (!per_thread && (BPF_CORE_READ(more, signal, flags) & SIGNAL_GROUP_EXIT))
		return BPF_CORE_READ(more, signal, group_exit_code);
	return BPF_CORE_READ(more, exit_code);
}

SEC("tp_btf/sched_process_exit")
int on_exit(void *ctx)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	struct exit_event event = {};

	if (!task_is_target((__u64)task) || (!per_thread && !ends_process(task)))
		return 0;
	if (!per_thread)
		task = BPF_CORE_READ(task, group_leader);
	event.status = exit_status(task);
	if (only_failures && !event.status)
		return 0;
	describe_task(&event.task, task);
	event.age_ns = event.task.time_ns - BPF_CORE_READ(task, start_time);
	event.parent_pid = task_pid(BPF_CORE_READ(task, real_parent));
	send_event(&event, sizeof(event));
	return 0;
}
