/* Tells when the code of a process changes, where perf events may not be opened to do so. */
#include "bpf/map_changes.h"

#include "bpf/syscall.h"
#include "bpf/target.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct map_calls calls;
__u64 lost;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} changes SEC(".maps");

static __always_inline int send(struct map_change *change, const struct task_struct *task)
{
	change->time_ns = bpf_ktime_get_ns();
	change->pid = task_pid(task);
	change->tid = task_tid(task);
	if (change->pid && bpf_ringbuf_output(&changes, change, sizeof(*change), 0))
		__sync_fetch_and_add(&lost, 1);
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, const void *regs, long result)
{
	int number = syscall_number(regs);

	if ((number != calls.mmap && number != calls.mprotect) || result < 0 ||
	    !(syscall_argument(regs, 2) & PROT_EXEC))
		return 0;

	struct map_change change = { .kind = MAP_CHANGE_CODE };

	if (number == calls.mmap && !(syscall_argument(regs, 3) & MAP_ANONYMOUS)) {
		change.start = result;
		change.end = result + syscall_argument(regs, 1);
	}
	return send(&change, bpf_get_current_task_btf());
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	return send(&(struct map_change){ .kind = MAP_CHANGE_EXEC }, task);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->pid != child->tgid)
		return 0;
	return send(&(struct map_change){ .kind = MAP_CHANGE_FORK, .parent = task_pid(parent) },
		    child);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	if (task->pid != task->tgid)
		return 0;
	return send(&(struct map_change){ .kind = MAP_CHANGE_EXIT }, task);
}
