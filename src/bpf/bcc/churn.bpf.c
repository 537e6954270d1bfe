/* Counts what comes and goes too fast for /proc to show: processes, threads and signals. */
#include "bpf/bcc/churn.h"

#define TALLY_COUNTERS struct churn_counters
#define TALLY_DENSE_COUNT 1
#include "bpf/bcc/process_end.h"
#include "bpf/bcc/signal_origin.h"
#include "bpf/bcc/tally.h"

#define MAX_GENERATIONS 16

const volatile struct signal_calls signal_calls;

static __always_inline struct keyed_tally *tally_of(const struct task_struct *task)
{
	struct keyed_tally *tally = keyed_tally((struct tally_key){ .id = task_pid(task) });

	if (tally && task_pid(task))
		BPF_CORE_READ_INTO(&tally->label.comm, task, group_leader, comm);
	return tally;
}

static __always_inline bool is_young(const struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, start_time) > target_filter.chosen_ns;
}

SEC("tp_btf/sched_process_exit")
int on_exit(void *ctx)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	const struct task_struct___tools *more = more_of(task);

	if (!is_young(task) || !task_is_target((__u64)task))
		return 0;

	/* A shell's subshell is itself short-lived: the one to blame is the first that is not. */
	const struct task_struct *parent = BPF_CORE_READ(task, real_parent);

	for (int i = 0; i < MAX_GENERATIONS && is_young(parent); i++)
		parent = BPF_CORE_READ(parent, real_parent);
	if (!ends_process(task))
		return 0;

	struct keyed_tally *tally = tally_of(parent);

	if (!tally)
		return 0;
	tally_add(&tally->counters.short_lived, 1);
	/* The second part is that of the threads that have gone before. */
	tally_add(&tally->counters.short_lived_ns,
		  BPF_CORE_READ(more, se.sum_exec_runtime) +
			  BPF_CORE_READ(more, signal, sum_sched_runtime));
	bpf_get_current_comm(tally->label.name, COMM_SIZE);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->tgid != parent->tgid || !task_is_target(bpf_get_current_task()))
		return 0;

	struct keyed_tally *tally = tally_of(parent);

	if (tally)
		tally_add(&tally->counters.new_threads, 1);
	return 0;
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, struct kernel_siginfo___tools *info)
{
	__u64 task = bpf_get_current_task();

	if (!signal_comes_from_task(info, &signal_calls) || !task_is_target(task))
		return 0;

	struct keyed_tally *tally = tally_of((const void *)task);

	if (tally)
		tally_add(&tally->counters.signals, 1);
	return 0;
}
