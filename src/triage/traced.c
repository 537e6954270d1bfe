#include "triage/traced.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include "bcc/histogram.h"
#include "bcc/measures.h"
#include "bpf/bcc/churn.h"
#include "bpf/bcc/churn.skel.h"
#include "profile/profile.h"

enum {
	MAX_STACKS = 5
};

void note_missing(struct figures *figures, const char *what, struct error *error)
{
	vec_push(&figures->missing,
		 { .text = arena_printf(&figures->arena, "%s: %s%s%s", what, error->message,
					error->hint ? "; hint: " : "", error->hint ?: "") });
	error_destroy(error);
}

void note_incomplete(struct figures *figures, const char *what, uint64_t lost_events)
{
	vec_push(&figures->missing, { arena_printf(&figures->arena, "%s: %llu event%s lost", what,
						   (unsigned long long)lost_events,
						   lost_events == 1 ? " was" : "s were"),
				      .partial = true });
}

static struct error *start_latency(struct collector *collector, const struct target *target)
{
	return collect_sched_times(
		collector, target,
		&(struct sched_settings){ .measure = MEASURE_QUEUED, .unit_ns = NS_PER_US });
}

static void read_latency(struct figures *figures, struct tallies *tallies, double seconds)
{
	vec_for_each(tally, &tallies->all) {
		const struct histogram *waits = tally->counters;

		figures->traced_queued = (double)waits->total / NS_PER_S / seconds;
		figures->mean_latency_ns = waits->total / histogram_count(waits);
		figures->p50_latency_ns = (histogram_quantile_bound(waits, 0.5) + 1) * NS_PER_US;
		figures->p99_latency_ns = (histogram_quantile_bound(waits, 0.99) + 1) * NS_PER_US;
	}
}

static void read_lengths(struct figures *figures, struct tallies *tallies, double seconds)
{
	(void)seconds;
	vec_for_each(tally, &tallies->all)
		for (unsigned int length = 0; length < HISTOGRAM_SLOTS; length++)
			if (((const struct histogram *)tally->counters)->slots[length])
				figures->longest_queue = MAX(figures->longest_queue, length);
}

static struct error *start_interrupts(struct collector *collector, const struct target *target)
{
	static const struct target machine = { .mode = TARGET_ALL };

	(void)target;
	return collect_interrupts(collector, &machine,
				  &(struct interrupt_settings){
					  .unit_ns = 1, .cpu = -1, .hard = true, .soft = true });
}

static void read_interrupts(struct figures *figures, struct tallies *tallies, double seconds)
{
	name_interrupts(tallies);
	vec_for_each(tally, &tallies->all) {
		const struct histogram *times = tally->counters;
		const char *name = arena_printf(&figures->arena, "%s %s",
						tally->key.detail[0] ? "hardirq" : "softirq",
						tally->label.name);

		vec_push(&figures->interrupts, { name, (double)histogram_count(times) / seconds,
						 (double)times->total / NS_PER_S / seconds });
	}
}

static struct error *start_churn(struct collector *collector, const struct target *target)
{
	struct churn_bpf *bpf;

	COLLECTOR_OPEN(collector, churn_bpf, bpf, target);
	bpf->rodata->signal_calls = SIGNAL_CALLS;
	return collector_start(collector);
}

static void read_churn(struct figures *figures, struct tallies *tallies, double seconds)
{
	double from_proc = 0, from_trace = 0;

	vec_for_each(process, &figures->processes)
		from_proc += process->short_lived;
	vec_for_each(tally, &tallies->all)
		from_trace +=
			(double)((const struct churn_counters *)tally->counters)->short_lived_ns /
			NS_PER_S / seconds;

	/*
	 * /proc misses children that nobody waits for, and the trace the cost of tearing one down.
	 * The two may blame different ancestors, so only one of them is believed.
	 */
	bool use_trace = from_trace > from_proc;

	vec_for_each(process, &figures->processes)
		process->short_lived = use_trace ? 0 : process->short_lived;
	vec_for_each(tally, &tallies->all) {
		const struct churn_counters *churn = tally->counters;
		struct process_figures *process =
			figures_process(figures, (pid_t)tally->key.id, tally->label.comm);

		if (use_trace)
			process->short_lived = (double)churn->short_lived_ns / NS_PER_S / seconds;
		process->short_lived_rate = (double)churn->short_lived / seconds;
		process->thread_rate = (double)churn->new_threads / seconds;
		process->signal_rate = (double)churn->signals / seconds;
		if (churn->short_lived)
			process->short_lived_comm =
				arena_strdup(&figures->arena, tally->label.name);
	}
}

static struct error *start_syscalls(struct collector *collector, const struct target *target)
{
	return collect_syscalls(collector, target,
				&(struct syscall_settings){ .grouping = GROUP_BY_EACH }, 0);
}

static void read_syscalls(struct figures *figures, struct tallies *tallies, double seconds)
{
	vec_for_each(tally, &tallies->all) {
		double rate =
			(double)((const struct syscall_counters *)tally->counters)->count / seconds;

		if (tally->key.detail[0] == KEYED_BY_PID)
			figures_process(figures, (pid_t)tally->key.id, tally->label.comm)
				->syscall_rate = rate;
		else
			vec_push(&figures->syscalls,
				 { arena_strdup(&figures->arena, call_name(tally->key.id).text),
				   .rate = rate });
	}
	figures->traced = true;
}

static const struct {
	const char *name;
	struct error *(*start)(struct collector *collector, const struct target *target);
	void (*read)(struct figures *figures, struct tallies *tallies, double seconds);
} parts[PART_COUNT] = {
	[PART_LATENCY] = { "percentiles of run-queue latency", start_latency, read_latency },
	[PART_LENGTH] = { "the longest run queue", collect_queue_lengths, read_lengths },
	[PART_INTERRUPTS] = { "sources of interrupts", start_interrupts, read_interrupts },
	[PART_CHURN] = { "process, thread and signal rates", start_churn, read_churn },
	[PART_SYSCALLS] = { "system calls", start_syscalls, read_syscalls },
};

void traced_start(struct traced *traced, const struct target *target, struct figures *figures)
{
	for (int part = 0; part < PART_COUNT; part++) {
		struct error *error = parts[part].start(&traced->collectors[part], target);

		if (error)
			note_missing(figures, parts[part].name, error);
		else
			traced->start_ns[part] = clock_ns(CLOCK_MONOTONIC);
	}
}

void traced_stop(struct traced *traced)
{
	traced->end_ns = clock_ns(CLOCK_MONOTONIC);
	for (int part = 0; part < PART_COUNT; part++)
		links_deinit(&traced->collectors[part].links);
}

void traced_read(struct traced *traced, struct figures *figures)
{
	for (int part = 0; part < PART_COUNT; part++) {
		_cleanup_(tallies_deinit) struct tallies tallies = {};
		uint64_t losses[TOOL_LOSS_COUNT] = {}, lost = 0;

		if (!traced->start_ns[part])
			continue;

		struct error *error = collector_take_tallies(&traced->collectors[part], &tallies);

		if (error) {
			note_missing(figures, parts[part].name, error);
			continue;
		}
		parts[part].read(figures, &tallies,
				 (double)(traced->end_ns - traced->start_ns[part]) / NS_PER_S);
		collector_take_losses(&traced->collectors[part], losses);
		for (int cause = 0; cause < TOOL_LOSS_COUNT; cause++)
			lost += losses[cause];
		if (lost)
			note_incomplete(figures, parts[part].name, lost);
	}
}

void traced_deinit(struct traced *traced)
{
	for (int part = 0; part < PART_COUNT; part++)
		collector_deinit(&traced->collectors[part]);
}

static int compare_stacks(const void *a, const void *b)
{
	return COMPARE(((const struct hot_stack *)b)->share, ((const struct hot_stack *)a)->share);
}

static struct hot_stack copy_stack(struct arena *arena, const struct capture_process *process,
				   const char *const *names, size_t depth)
{
	struct hot_stack stack = { .comm = arena_strdup(arena, process->comm),
				   .pid = (pid_t)process->pid,
				   .frames = arena_alloc(arena, (depth + 1) * sizeof(char *)),
				   .depth = depth };

	for (size_t i = 0; i < depth; i++)
		stack.frames[i] = arena_strdup(arena, names[i]);
	return stack;
}

void traced_add_stacks(const struct capture *capture, struct figures *figures)
{
	_cleanup_(intern_deinit) struct intern keys = {};
	uint32_t frames[PROFILE_MAX_DEPTH];
	const char *key[1 + PROFILE_MAX_DEPTH];
	double sampled_ns = 0;

	vec_for_each(event, &capture->events) {
		if (!event->thread || event->state != STATE_RUNNING)
			continue;

		const struct capture_process *process =
			capture_thread_process(capture, event->thread);
		size_t depth =
			profile_frames(capture, event->user_stack, event->kernel_stack, frames);

		/* Equal text has one address. By name, short-lived copies of a program add up. */
		key[0] = process->comm;
		for (size_t i = 0; i < depth; i++)
			key[1 + i] = capture->frames.items[frames[i]].name;

		uint32_t number = intern_bytes(&keys, key, (1 + depth) * sizeof(key[0]));

		if (number > figures->stacks.count)
			vec_push(&figures->stacks,
				 copy_stack(&figures->arena, process, key + 1, depth));
		figures->stacks.items[number - 1].share += (double)event->weight_ns;
		sampled_ns += (double)event->weight_ns;
	}
	vec_sort(&figures->stacks, compare_stacks);
	figures->stacks.count = MIN(figures->stacks.count, MAX_STACKS);
	vec_for_each(stack, &figures->stacks)
		stack->share /= sampled_ns;
}
