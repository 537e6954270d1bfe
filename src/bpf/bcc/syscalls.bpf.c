/* Counts system calls as they return. */
#include "bpf/bcc/syscalls.h"

#define TALLY_COUNTERS struct syscall_counters
#define TALLY_DENSE_COUNT CALL_DENSE_LIMIT
#include "bpf/bcc/tally.h"
#include "bpf/bcc/tasks.h"
#include "bpf/syscall.h"

#define MAX_ERRNO 4095

const volatile struct syscall_settings settings;

static __always_inline struct keyed_tally *count_keyed(struct tally_key key, __u64 elapsed_ns)
{
	struct keyed_tally *tally = keyed_tally(key);

	if (!tally)
		return NULL;
	tally_add(&tally->counters.count, 1);
	if (settings.timed)
		tally_add(&tally->counters.total_ns, elapsed_ns);
	return tally;
}

static __always_inline void count_by_process(const struct task_struct *task, __u32 pid,
					     __u64 elapsed_ns)
{
	struct keyed_tally *tally = count_keyed(
		(struct tally_key){ .id = pid, .detail = { KEYED_BY_PID } }, elapsed_ns);

	if (tally)
		__builtin_memcpy(tally->label.comm, task->group_leader->comm, COMM_SIZE);
}

static __always_inline void count_by_call(__u32 call, __u64 elapsed_ns)
{
	struct syscall_counters *counters = call < CALL_DENSE_LIMIT ? dense_tally(call) : NULL;

	if (!counters) {
		count_keyed((struct tally_key){ .id = call }, elapsed_ns);
		return;
	}
	counters->count++;
	counters->total_ns += elapsed_ns;
}

static __always_inline __u32 call_of(const struct task_struct *task, int number)
{
	if (number == -1)
		return settings.sigreturn_call;
	if (number >= MAX_SYSCALLS)
		return number | CALL_UNASSIGNED;
	return in_compat_call(task) ? compat_call_number(number, true) : number;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, const void *regs, long result)
{
	if (settings.only_failures && (__u64)result < (__u64)-MAX_ERRNO)
		return 0;
	if (settings.only_errno && result != -(long)settings.only_errno)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_task *state = watched(task);
	__u64 elapsed_ns = 0;

	if (!state)
		return 0;
	/* A new task's first return is from its parent's call, and is never a failure. */
	if (state->newborn && !settings.only_failures && !settings.only_errno) {
		state->newborn = false;
		return 0;
	}

	__u32 call = call_of(task, raw_syscall_number(regs));

	if (settings.one_call && call != settings.only_call)
		return 0;
	if (settings.timed) {
		if (!state->since_ns)
			return 0;
		elapsed_ns = bpf_ktime_get_ns() - state->since_ns;
	}
	if (settings.grouping != GROUP_BY_CALL)
		count_by_process(task, state->pid, elapsed_ns);
	if (settings.grouping != GROUP_BY_PROCESS)
		count_by_call(call, elapsed_ns);
	return 0;
}

SEC("tp_btf/sys_enter")
int on_call(void *ctx)
{
	struct watched_task *state = watched(bpf_get_current_task_btf());

	if (state)
		state->since_ns = bpf_ktime_get_ns();
	return 0;
}
