#include "bcc/measures.h"

#include <sys/syscall.h>

#include "bcc/histogram.h"
#include "bpf/bcc/interrupts.skel.h"
#include "bpf/bcc/queue_length.skel.h"
#include "bpf/bcc/sched_times.skel.h"
#include "bpf/bcc/syscalls.skel.h"
#include "host/host.h"
#include "host/syscall_names.h"

/* The inode number of the first PID namespace, which holds every task. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

enum {
	QUEUE_SAMPLE_HZ = 99,
	INTERRUPT_HANDLER_LIMIT = 2048,
};

struct error *collect_sched_times(struct collector *collector, const struct target *target,
				  const struct sched_settings *settings)
{
	struct sched_times_bpf *bpf;

	COLLECTOR_OPEN(collector, sched_times_bpf, bpf, target);
	bpf->rodata->settings = *settings;
	bpf_program__set_autoload(bpf->progs.on_wakeup, settings->measure == MEASURE_QUEUED);
	bpf_program__set_autoload(bpf->progs.on_first_wakeup, settings->measure == MEASURE_QUEUED);
	if (settings->output != OUTPUT_EVENTS)
		collector_leave_unused(collector, "event_ring");
	if (settings->output == OUTPUT_EVENTS || settings->output == OUTPUT_TOTAL)
		collector_leave_unused(collector, "keyed_tallies");
	return collector_start(collector);
}

bool filter_takes_everything(const struct target_filter *filter)
{
	return filter->mode == TARGET_ALL && filter->pid_namespace == INITIAL_PID_NAMESPACE;
}

struct error *check_idle_is_in(const struct target *target)
{
	if (target->mode == TARGET_ALL)
		return NULL;
	return error_hint(error_usage("-I cannot be used with a target"),
			  "the idle task is in no process or cgroup: leave one of them out");
}

struct error *check_cpu_number(const char *flag, uint64_t cpu)
{
	if (cpu < (uint64_t)host_cpu_limit())
		return NULL;
	return error_hint(error_usage("%s: there is no CPU %llu", flag, (unsigned long long)cpu),
			  "this machine's are numbered from 0 to %d", host_cpu_limit() - 1);
}

struct error *collect_queue_lengths(struct collector *collector, const struct target *target)
{
	struct queue_length_bpf *bpf;

	COLLECTOR_OPEN(collector, queue_length_bpf, bpf, target);
	bpf->rodata->only_targets = !filter_takes_everything(&bpf->rodata->target_filter);
	bpf_map__set_max_entries(bpf->maps.keyed_tallies, 2 * host_cpu_limit());
	TRY(collector_start(collector));
	return collector_sample(collector, bpf->progs.on_sample, QUEUE_SAMPLE_HZ);
}

struct error *collect_interrupts(struct collector *collector, const struct target *target,
				 const struct interrupt_settings *settings)
{
	struct interrupts_bpf *bpf;

	COLLECTOR_OPEN(collector, interrupts_bpf, bpf, target);
	bpf->rodata->settings = *settings;
	bpf_program__set_autoload(bpf->progs.on_hard_entry, settings->hard);
	bpf_program__set_autoload(bpf->progs.on_hard_exit, settings->hard);
	bpf_program__set_autoload(bpf->progs.on_soft_entry, settings->soft);
	bpf_program__set_autoload(bpf->progs.on_soft_exit, settings->soft);
	bpf_map__set_max_entries(bpf->maps.keyed_tallies,
				 settings->hard ? 2 * INTERRUPT_HANDLER_LIMIT : 1);
	return collector_start(collector);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(((const struct tally_sum *)a)->label.name,
			  ((const struct tally_sum *)b)->label.name);
}

void name_interrupts(struct tallies *tallies)
{
	static const char *const softirqs[SOFTIRQ_LIMIT] = {
		"hi",       "timer",   "net_tx", "net_rx",  "block",
		"irq_poll", "tasklet", "sched",  "hrtimer", "rcu",
	};
	size_t kept = 0;

	vec_for_each(tally, &tallies->all) {
		const char *name =
			tally->key.detail[0] ? NULL : softirqs[tally->key.id % SOFTIRQ_LIMIT];

		if (name)
			snprintf(tally->label.name, TALLY_NAME_SIZE, "%s", name);
		else if (!tally->label.name[0])
			snprintf(tally->label.name, TALLY_NAME_SIZE, "[%u]", tally->key.id);
	}
	vec_sort(&tallies->all, compare_names);
	vec_for_each(tally, &tallies->all) {
		if (kept && !compare_names(&tallies->all.items[kept - 1], tally))
			histogram_merge(tallies->all.items[kept - 1].counters, tally->counters);
		else
			tallies->all.items[kept++] = *tally;
	}
	tallies->all.count = kept;
}

struct error *collect_syscalls(struct collector *collector, const struct target *target,
			       const struct syscall_settings *settings, pid_t parent)
{
	struct syscalls_bpf *bpf;

	COLLECTOR_OPEN(collector, syscalls_bpf, bpf, target);
	bpf->rodata->settings = *settings;
	bpf->rodata->settings.sigreturn_call = SYS_rt_sigreturn;
	bpf->rodata->wanted_parent = parent;
	bpf_program__set_autoload(bpf->progs.on_call, settings->timed);
	return collector_start(collector);
}

struct short_text call_name(uint32_t call)
{
	if (syscall_name(call))
		return short_printf("%s", syscall_name(call));
	if (call >= COMPAT_CALL_BASE && call < CALL_NUMBER_LIMIT)
		return short_printf("[32-bit: %u]", call - COMPAT_CALL_BASE);
	return short_printf("[unknown: %u]", call & ~CALL_UNASSIGNED);
}
