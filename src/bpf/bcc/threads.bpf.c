/* Reports each new thread. The tracepoint sees them all; the uprobe adds the start function. */
#include "bpf/bcc/threads.h"
#include "base/arch.h"
#include "bpf/bcc/ring.h"

/* By the creating thread. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, __u64);
} start_functions SEC(".maps");

SEC("uprobe")
int on_pthread_create(const __u64 *regs)
{
	/* On both architectures, a function's third argument is where a system call's is. */
	const __u8 places[] = ARCH_SYSCALL_ARG_REGS;
	__u64 creator = bpf_get_current_pid_tgid(), function = regs[places[2]];

	if (task_is_target(bpf_get_current_task()))
		bpf_map_update_elem(&start_functions, &creator, &function, BPF_ANY);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->tgid != parent->tgid || !task_is_target(bpf_get_current_task()))
		return 0;

	__u64 creator = bpf_get_current_pid_tgid();
	const __u64 *function = bpf_map_lookup_elem(&start_functions, &creator);
	struct thread_event event = { .function = function ? *function : 0,
				      .new_tid = task_tid(child) };

	bpf_map_delete_elem(&start_functions, &creator);
	describe_task(&event.creator, parent);
	send_event(&event, sizeof(event));
	return 0;
}
