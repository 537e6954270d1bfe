#include "triage/verdict.h"

#include <math.h>

#include "base/units.h"

/* Loads are in CPUs, shares in fractions of 1, and rates a second. */
#define THROTTLED_PERIODS 0.25
#define THROTTLED_LOAD 0.05
#define NOTABLE_LOAD 0.4
#define NOTABLE_SHARE 0.3
#define THREAD_STORM_RATE 1000
#define STORM_RATE_PER_CPU 100000
#define SIGNAL_STORM_RATE 10000
#define STORM_SYSTEM_SHARE 0.2
#define UNTRACED_SYSTEM_SHARE 0.35
#define FAULT_STORM_RATE_PER_CPU 20000
#define INTERRUPT_LOAD 0.3
#define FULL_SHARE 0.9
#define HOT_SHARE 0.85
#define LEAST_HOT_RUNNING 0.5
#define QUEUED_LOAD 0.5
#define PINNED_SHARE 0.7
#define WAITING_THREADS 0.5
#define IOWAIT_SHARE 0.2
#define STEAL_SHARE 0.1

/* What a rule is given: the figures, and a diagnosis to fill in if it holds. */
struct rule_context {
	const struct figures *figures;
	const struct process_figures *total;
	double used, cpu_count;
	struct diagnosis *diagnosis;
	struct arena *arena;
};

#define STATE(context, ...) \
	vec_push(&(context)->diagnosis->evidence, arena_printf((context)->arena, __VA_ARGS__))
#define ADVISE(context, ...) \
	((context)->diagnosis->next = arena_printf((context)->arena, "wallprof " __VA_ARGS__))
/* The process that has the most of a figure. */
#define MOST(context, member) most(context, offsetof(struct process_figures, member))

static const struct process_figures *most(const struct rule_context *context, size_t offset)
{
	static const struct process_figures nobody = { .comm = "nobody" };
	const struct process_figures *best = &nobody;

	vec_for_each(process, &context->figures->processes)
		if (*(const double *)((const char *)process + offset) >
		    *(const double *)((const char *)best + offset))
			best = process;
	return best;
}

static double mean_share(const struct rule_context *context, enum cpu_use use)
{
	double sum = 0;

	vec_for_each(core, &context->figures->cores)
		sum += core->share[use];
	return sum / context->cpu_count;
}

static double machine_busy(const struct rule_context *context)
{
	return 1 - mean_share(context, CPU_IDLE) - mean_share(context, CPU_IOWAIT);
}

/* A cgroup's name is chosen by others, and the user is about to paste it into a root shell. */
static const char *shell_word(struct arena *arena, const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:@,";
	const char *word = "'";

	if (!text[strspn(text, plain)])
		return text;
	for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
		word = arena_printf(arena, "%s%.*s'\\''", word, (int)(quote - text), text);
	return arena_printf(arena, "%s%s'", word, text);
}

/* Keeps a command to what triage was asked about. */
static const char *same_scope(const struct rule_context *context)
{
	const char *cgroup = context->figures->cgroup, *containers = context->figures->containers;

	if (containers)
		return arena_printf(context->arena, " --container %s",
				    shell_word(context->arena, containers));
	return cgroup ? arena_printf(context->arena, " --cgroup %s",
				     shell_word(context->arena, cgroup))
		      : "";
}

static bool is_throttled(struct rule_context *context)
{
	vec_for_each(cgroup, &context->figures->cgroups) {
		if (cgroup->periods < THROTTLED_PERIODS || cgroup->throttled < THROTTLED_LOAD)
			continue;
		STATE(context, "cgroup %s used up its quota of %.2f CPUs in %.0f%% of its periods",
		      cgroup->path, cgroup->quota, 100 * cgroup->periods);
		STATE(context,
		      "it was held back for %s, summed over CPUs, while the CPUs were %.0f%% busy",
		      format_duration(
			      (uint64_t)(cgroup->throttled * (double)context->figures->window_ns))
			      .text,
		      100 * machine_busy(context));
		ADVISE(context, "--cgroup %s -d 10", shell_word(context->arena, cgroup->path));
		return true;
	}
	return false;
}

static bool is_notable(const struct rule_context *context, double load)
{
	return context->used >= NOTABLE_LOAD && load >= NOTABLE_SHARE * context->used;
}

static bool has_short_lived_tasks(struct rule_context *context)
{
	const struct process_figures *total = context->total, *parent = MOST(context, short_lived);
	const struct process_figures *creator = MOST(context, thread_rate);

	if (is_notable(context, total->short_lived)) {
		STATE(context, "processes that came and went took %.2f of the %.2f CPUs in use",
		      total->short_lived, context->used);
		STATE(context, "%s (pid %d) is behind %.2f of that", parent->comm, parent->pid,
		      parent->short_lived);
		if (parent->short_lived_comm)
			STATE(context, "it starts %.0f a second, such as %s",
			      parent->short_lived_rate, parent->short_lived_comm);
		ADVISE(context, "execsnoop -M%s", same_scope(context));
		return true;
	}
	if (creator->thread_rate < THREAD_STORM_RATE || !is_notable(context, process_load(creator)))
		return false;
	STATE(context, "%s (pid %d) starts %.0f threads a second, and takes %.2f CPUs",
	      creator->comm, creator->pid, creator->thread_rate, process_load(creator));
	ADVISE(context, "threadsnoop -p %d", creator->pid);
	return true;
}

/* System time is the only sign left, once page faults are ruled out. */
static bool looks_like_syscall_storm(struct rule_context *context)
{
	const struct process_figures *total = context->total, *caller = MOST(context, system);

	if (context->used < NOTABLE_LOAD || total->system < UNTRACED_SYSTEM_SHARE * context->used ||
	    total->fault_rate > FAULT_STORM_RATE_PER_CPU * total->system)
		return false;
	STATE(context, "%.2f of the %.2f CPUs in use are system time, with few page faults",
	      total->system, context->used);
	STATE(context, "%s (pid %d) has %.2f of that", caller->comm, caller->pid, caller->system);
	STATE(context, "this is an inference: the calls could not be counted");
	ADVISE(context, "syscount -L -p %d -d 5", caller->pid);
	return true;
}

static bool has_syscall_storm(struct rule_context *context)
{
	const struct figures *figures = context->figures;
	const struct process_figures *total = context->total, *caller = MOST(context, syscall_rate);
	const struct process_figures *sender = MOST(context, signal_rate);
	bool signals = sender->signal_rate >= SIGNAL_STORM_RATE &&
		       is_notable(context, process_load(sender));

	if (!figures->traced)
		return looks_like_syscall_storm(context);
	if (context->used < NOTABLE_LOAD || total->system < STORM_SYSTEM_SHARE * context->used ||
	    (!signals && total->syscall_rate < STORM_RATE_PER_CPU * context->used))
		return false;
	STATE(context, "%.0f system calls a second; %.2f of the %.2f CPUs in use are system time",
	      total->syscall_rate, total->system, context->used);
	if (figures->syscalls.count)
		STATE(context, "the commonest is %s, at %.0f a second",
		      figures->syscalls.items[0].name, figures->syscalls.items[0].rate);
	STATE(context, "%s (pid %d) makes %.0f a second", caller->comm, caller->pid,
	      caller->syscall_rate);
	ADVISE(context, "syscount -L -p %d -d 5", caller->pid);
	if (signals) {
		STATE(context, "%s (pid %d) sends %.0f signals a second", sender->comm, sender->pid,
		      sender->signal_rate);
		ADVISE(context, "killsnoop -p %d", sender->pid);
	}
	return true;
}

static bool has_interrupt_load(struct rule_context *context)
{
	const struct figures *figures = context->figures;
	const struct core_figures *worst = figures->cores.items;
	const struct named_rate *source =
		figures->interrupts.count ? figures->interrupts.items : NULL;
	double busy = machine_busy(context) * context->cpu_count;

	vec_for_each(core, &figures->cores)
		worst = core->share[CPU_INTERRUPT] > worst->share[CPU_INTERRUPT] ? core : worst;

	/* Many kernels leave hard interrupts out of /proc/stat, so a timed source also counts. */
	bool on_core = worst->share[CPU_INTERRUPT] >= INTERRUPT_LOAD;
	bool timed =
		source && source->load >= INTERRUPT_LOAD && source->load >= NOTABLE_SHARE * busy;

	/* Interrupts are the machine's: they concern a part of it only if that has to wait. */
	if ((!on_core && !timed) || (figures->scope && context->total->queued < QUEUED_LOAD))
		return false;
	if (on_core)
		STATE(context, "CPU %u spends %.0f%% of its time in interrupts", worst->cpu,
		      100 * worst->share[CPU_INTERRUPT]);
	if (source)
		STATE(context, "%s takes %.2f CPUs, at %.0f a second", source->name, source->load,
		      source->rate);
	ADVISE(context, "%.7ss 1 5", source ? source->name : "softirq");
	return true;
}

/* Queueing that more CPUs would not cure: the threads may not use those that there are. */
static bool is_pinned(const struct rule_context *context)
{
	const struct confinement *confined = &context->figures->confined;

	return confined->queued >= QUEUED_LOAD &&
	       confined->queued >= PINNED_SHARE * context->total->queued &&
	       context->used < FULL_SHARE * context->cpu_count;
}

static bool is_full(const struct rule_context *context)
{
	/* A part of the machine suffers from a full one only if it has to queue. */
	return !is_pinned(context) &&
	       (context->used >= FULL_SHARE * context->cpu_count ||
		(machine_busy(context) >= FULL_SHARE &&
		 (!context->figures->scope || context->total->queued >= QUEUED_LOAD)));
}

static bool is_saturated(struct rule_context *context)
{
	const struct figures *figures = context->figures;

	if (!is_full(context))
		return false;
	STATE(context, "the %zu CPUs are %.0f%% busy, under a load average of %.2f",
	      figures->cores.count, 100 * machine_busy(context), figures->load_average[0]);
	STATE(context, "%.1f threads are waiting for a CPU on average, %s at a time",
	      context->total->queued, format_duration(figures->mean_latency_ns).text);
	if (figures->processes.count)
		STATE(context, "%s (pid %d) takes the most: %.2f of the %.2f CPUs used%s%s",
		      figures->processes.items[0].comm, figures->processes.items[0].pid,
		      process_load(figures->processes.items), context->used,
		      figures->scope ? " by " : "", figures->scope ?: "");
	if (mean_share(context, CPU_STEAL) >= STEAL_SHARE)
		STATE(context, "the hypervisor takes %.0f%% of the time for other guests",
		      100 * mean_share(context, CPU_STEAL));
	ADVISE(context, "profile%s 10", same_scope(context));
	return true;
}

/* A core that is full while the rest are not, whichever threads take turns on it. */
static const struct core_figures *find_hot_core(const struct rule_context *context)
{
	double busy = machine_busy(context) * context->cpu_count;

	vec_for_each(core, &context->figures->cores)
		if (core_busy(core) >= FULL_SHARE &&
		    busy - core_busy(core) <= (context->cpu_count - 1) / 2)
			return core;
	return NULL;
}

/*
 * The share of the time that a thread was kept from running by a hypervisor, or by tasks that came
 * and went. Under a quota or on a full machine, queueing has another cause and another cure.
 */
static double held_off(const struct rule_context *context, const struct thread_figures *thread)
{
	bool has_room = !context->figures->cgroups.count && machine_busy(context) < FULL_SHARE;
	double share = has_room ? thread->queued : 0;

	vec_for_each(core, &context->figures->cores)
		if (core->cpu == thread->cpu)
			share += core->share[CPU_STEAL];
	return fmin(share, 1 - thread->running);
}

static bool has_hot_core(struct rule_context *context)
{
	const struct confinement *confined = &context->figures->confined;
	const struct thread_figures *hottest = &context->figures->hottest;
	const struct core_figures *core = context->figures->scope ? NULL : find_hot_core(context);
	double held = held_off(context, hottest);

	if (is_full(context))
		return false;
	if (is_pinned(context)) {
		STATE(context, "%u busy threads may run only on CPU %s, of %.0f", confined->threads,
		      confined->cpus, context->cpu_count);
		STATE(context, "they run for %.2f CPUs and queue for %.2f; %s (pid %d) queues most",
		      confined->running, confined->queued, confined->comm, confined->pid);
		ADVISE(context, "runqlat -L -p %d 5 1", confined->pid);
	} else if (hottest->running >= LEAST_HOT_RUNNING && hottest->running + held >= HOT_SHARE) {
		STATE(context, "%s (tid %d of pid %d) runs %.0f%% of the time, lately on CPU %u",
		      hottest->comm, hottest->tid, hottest->pid, 100 * hottest->running,
		      hottest->cpu);
		if (hottest->running < HOT_SHARE)
			STATE(context,
			      "for another %.0f%%, other tasks or the hypervisor have its CPU",
			      100 * held);
		STATE(context, "%.2f of %.0f CPUs are in use, so more of them would not help",
		      context->used, context->cpu_count);
		ADVISE(context, "profile -L %d 10", hottest->tid);
	} else if (core) {
		STATE(context, "CPU %u is %.0f%% busy, and all %.0f together %.0f%%", core->cpu,
		      100 * core_busy(core), context->cpu_count, 100 * machine_busy(context));
		ADVISE(context, "profile -C %u 10", core->cpu);
	}
	return context->diagnosis->next;
}

static bool is_waiting(struct rule_context *context)
{
	const struct process_figures *total = context->total;
	const struct process_figures *stuck = MOST(context, stuck), *locked = MOST(context, locked);
	double iowait = context->figures->scope ? 0 : mean_share(context, CPU_IOWAIT);
	double waiting = total->stuck + total->locked;

	if ((waiting < WAITING_THREADS || waiting < context->used) && iowait < IOWAIT_SHARE)
		return false;
	STATE(context, "%.2f of %.0f CPUs are in use, under a load average of %.2f", context->used,
	      context->cpu_count, context->figures->load_average[0]);
	if (iowait >= IOWAIT_SHARE)
		STATE(context, "the CPUs are in iowait %.0f%% of the time", 100 * iowait);
	if (stuck->pid)
		STATE(context,
		      "%.1f threads are in uninterruptible sleep on average, %.1f in %s (pid %d)",
		      total->stuck, stuck->stuck, stuck->comm, stuck->pid);
	if (locked->pid)
		STATE(context,
		      "%.1f threads are waiting for a mutex on average, %.1f in %s (pid %d)",
		      total->locked, locked->locked, locked->comm, locked->pid);
	if (stuck->pid || locked->pid)
		ADVISE(context, "-p %d -d 10",
		       stuck->stuck > locked->locked ? stuck->pid : locked->pid);
	else
		ADVISE(context, "offcputime --state 2 10");
	return true;
}

static bool is_healthy(struct rule_context *context)
{
	STATE(context,
	      "%.2f of %.0f CPUs are in use, and %.2f threads are waiting for one on average",
	      context->used, context->cpu_count, context->total->queued);
	STATE(context, "nothing here is short of CPU; a program that is still slow waits for "
		       "something else");
	if (machine_busy(context) >= FULL_SHARE)
		STATE(context, "the CPUs are %.0f%% busy, but with work outside %s",
		      100 * machine_busy(context), context->figures->scope ?: "these processes");
	if (*same_scope(context))
		ADVISE(context, "%s -d 10", same_scope(context) + 1);
	else
		ADVISE(context, "-p PID -d 10");
	return true;
}

static const struct {
	const char *key, *title;
	bool (*holds)(struct rule_context *context);
} rules[SITUATION_COUNT] = {
	[SITUATION_THROTTLED] = { "throttled", "throttled", is_throttled },
	[SITUATION_SHORT_LIVED] = { "short_lived", "short-lived processes or threads",
				    has_short_lived_tasks },
	[SITUATION_SYSCALL_STORM] = { "syscall_storm", "a system-call storm", has_syscall_storm },
	[SITUATION_INTERRUPTS] = { "interrupts", "interrupt load", has_interrupt_load },
	[SITUATION_SATURATED] = { "saturated", "saturated", is_saturated },
	[SITUATION_HOT_CORE] = { "hot_core", "one hot core or pinned", has_hot_core },
	[SITUATION_WAITING] = { "waiting", "waiting rather than computing", is_waiting },
	[SITUATION_HEALTHY] = { "healthy", "healthy", is_healthy },
};

void triage_judge(const struct figures *figures, struct triage_verdict *verdict)
{
	for (enum situation situation = 0; situation < SITUATION_COUNT; situation++) {
		struct diagnosis diagnosis = { .situation = situation };
		struct rule_context context = { .figures = figures,
						.total = &figures->total,
						.used = process_load(&figures->total),
						.cpu_count = (double)figures->cores.count,
						.diagnosis = &diagnosis,
						.arena = &verdict->arena };

		if ((situation != SITUATION_HEALTHY || !verdict->all.count) &&
		    rules[situation].holds(&context))
			vec_push(&verdict->all, diagnosis);
	}
}

void triage_verdict_deinit(struct triage_verdict *verdict)
{
	vec_for_each(diagnosis, &verdict->all)
		vec_deinit(&diagnosis->evidence);
	vec_deinit(&verdict->all);
	arena_deinit(&verdict->arena);
}

const char *situation_key(enum situation situation)
{
	return rules[situation].key;
}

const char *situation_title(enum situation situation)
{
	return rules[situation].title;
}
