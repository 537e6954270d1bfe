/* The part of snapshot.h that turns two snapshots into loads. */
#include <sched.h>

#include "base/intern.h"
#include "base/units.h"
#include "triage/snapshot.h"

struct comparison {
	const struct snapshot *before, *after;
	struct figures *figures;
	double window_ns;
	struct intern cpu_sets;
	struct map worst_queued_ns;           /* by the set's number */
	VEC(struct confinement) confinements; /* likewise, from 1 */
};

static const struct proc_task *find_same(const struct snapshot_tasks *tasks,
					 const struct proc_task *task)
{
	size_t position = map_value(&tasks->index, task->tid);
	const struct proc_task *found = position ? &tasks->all.items[position - 1] : NULL;

	return found && found->start_ticks == task->start_ticks ? found : NULL;
}

/* The counters at the window's start; NULL for an older task that has only now come into view. */
static const struct proc_task *starting_point(const struct comparison *comparison,
					      const struct snapshot_tasks *earlier,
					      const struct proc_task *task)
{
	static const struct proc_task unborn;

	return find_same(earlier, task)
		       ?: (task->start_ticks >= comparison->before->boot_ticks ? &unborn : NULL);
}

/* A parent is credited with a child's whole life when it reaps it, however old the child. */
static struct map time_of_reaped(const struct comparison *comparison)
{
	const struct snapshot_tasks *before = &comparison->before->processes;
	struct map by_reaper = {};

	vec_for_each(process, &before->all) {
		const struct proc_task *heir = process;

		/* The count bounds the climb, should reused ids have made a circle. */
		for (size_t i = 0; heir && i < before->all.count; i++) {
			if (find_same(&comparison->after->processes, heir))
				break;

			size_t position = map_value(&before->index, heir->parent);

			heir = position ? &before->all.items[position - 1] : NULL;
		}
		if (heir && heir != process)
			map_insert(&by_reaper, heir->pid)->value +=
				process->user_ns + process->system_ns + process->children_ns;
	}
	return by_reaper;
}

static void compare_processes(const struct comparison *comparison)
{
	_cleanup_(map_deinit) struct map reaped_ns = time_of_reaped(comparison);
	double window_ns = comparison->window_ns;

	vec_for_each(after, &comparison->after->processes.all) {
		const struct proc_task *before =
			starting_point(comparison, &comparison->before->processes, after);

		if (!before)
			continue;

		struct process_figures *process =
			figures_process(comparison->figures, after->pid, after->comm);
		uint64_t older_ns = before->children_ns + map_value(&reaped_ns, after->pid);

		process->user = (double)growth(before->user_ns, after->user_ns) / window_ns;
		process->system = (double)growth(before->system_ns, after->system_ns) / window_ns;
		process->short_lived = (double)growth(older_ns, after->children_ns) / window_ns;
		process->fault_rate =
			(double)growth(before->faults, after->faults) * NS_PER_S / window_ns;
	}
}

static const char *list_cpus(struct arena *arena, const cpu_set_t *set)
{
	const char *list = "";

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, set))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set))
			cpu++;
		list = arena_printf(arena, cpu > first ? "%s%s%d-%d" : "%s%s%d", list,
				    *list ? "," : "", first, cpu);
	}
	return list;
}

static void add_if_confined(struct comparison *comparison, const struct thread_figures *thread,
			    uint64_t queued_ns)
{
	struct figures *figures = comparison->figures;
	cpu_set_t set;

	if (sched_getaffinity(thread->tid, sizeof(set), &set) ||
	    (size_t)CPU_COUNT(&set) >= figures->cores.count)
		return;

	uint32_t number = intern_bytes(&comparison->cpu_sets, &set, sizeof(set));

	if (number > comparison->confinements.count)
		vec_push(&comparison->confinements, { .cpus = list_cpus(&figures->arena, &set),
						      .cpu_count = CPU_COUNT(&set) });

	struct confinement *group = &comparison->confinements.items[number - 1];
	struct map_entry *worst = map_insert(&comparison->worst_queued_ns, number);

	group->threads++;
	group->running += thread->running;
	group->queued += thread->queued;
	if (queued_ns >= worst->value) {
		worst->value = queued_ns;
		group->pid = thread->pid;
		group->comm = arena_strdup(&figures->arena, thread->comm);
	}
}

static void compare_threads(struct comparison *comparison)
{
	struct figures *figures = comparison->figures;
	uint64_t all_queued_ns = 0, all_runs = 0;

	vec_for_each(after, &comparison->after->threads.all) {
		const struct proc_task *before =
			starting_point(comparison, &comparison->before->threads, after);

		if (!before || after->running_ns == before->running_ns)
			continue;

		uint64_t queued_ns = growth(before->queued_ns, after->queued_ns);
		double running_ns = (double)growth(before->running_ns, after->running_ns);
		struct thread_figures thread = { after->pid,
						 after->tid,
						 after->comm,
						 running_ns / comparison->window_ns,
						 (double)queued_ns / comparison->window_ns,
						 after->cpu };

		figures_process(figures, after->pid, after->comm)->queued += thread.queued;
		all_queued_ns += queued_ns;
		all_runs += growth(before->runs, after->runs);
		/* Each CPU has kernel threads of its own, which nobody pinned. */
		if (!after->kernel_thread)
			add_if_confined(comparison, &thread, queued_ns);
		if (thread.running > figures->hottest.running) {
			figures->hottest = thread;
			figures->hottest.comm = arena_strdup(&figures->arena, after->comm);
		}
	}
	figures->mean_latency_ns = all_runs ? all_queued_ns / all_runs : 0;
}

void snapshot_compare(const struct snapshot *before, const struct snapshot *after,
		      struct figures *figures)
{
	struct comparison comparison = { .before = before,
					 .after = after,
					 .figures = figures,
					 .window_ns = (double)(after->time_ns - before->time_ns) };

	compare_processes(&comparison);
	compare_threads(&comparison);
	vec_for_each(group, &comparison.confinements)
		if (group->queued > figures->confined.queued)
			figures->confined = *group;
	intern_deinit(&comparison.cpu_sets);
	map_deinit(&comparison.worst_queued_ns);
	vec_deinit(&comparison.confinements);
}
