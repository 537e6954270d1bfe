#include "triage/figures.h"

struct process_figures *figures_process(struct figures *figures, pid_t pid, const char *comm)
{
	struct map_entry *position = map_insert(&figures->positions, pid);

	if (position->value)
		return &figures->processes.items[position->value - 1];

	struct process_figures *process = vec_add(&figures->processes);

	position->value = figures->processes.count;
	process->pid = pid;
	process->comm = pid ? arena_strdup(&figures->arena, comm) : "[outside]";
	return process;
}

static int compare_processes(const void *a, const void *b)
{
	const struct process_figures *first = a, *second = b;

	return COMPARE(process_load(second), process_load(first))
		       ?: COMPARE(second->stuck + second->locked, first->stuck + first->locked);
}

static int compare_rates(const void *a, const void *b)
{
	const struct named_rate *first = a, *second = b;

	return COMPARE(second->load, first->load) ?: COMPARE(second->rate, first->rate);
}

static int compare_cgroups(const void *a, const void *b)
{
	return COMPARE(((const struct throttled_cgroup *)b)->throttled,
		       ((const struct throttled_cgroup *)a)->throttled);
}

void figures_finish(struct figures *figures)
{
	struct process_figures *total = &figures->total;

	*total = (struct process_figures){};
	vec_for_each(process, &figures->processes) {
		total->user += process->user;
		total->system += process->system;
		total->queued += process->queued;
		total->stuck += process->stuck;
		total->locked += process->locked;
		total->fault_rate += process->fault_rate;
		total->short_lived += process->short_lived;
		total->short_lived_rate += process->short_lived_rate;
		total->syscall_rate += process->syscall_rate;
		total->thread_rate += process->thread_rate;
		total->signal_rate += process->signal_rate;
	}
	if (figures->traced_queued > total->queued)
		total->queued = figures->traced_queued;
	map_deinit(&figures->positions);
	vec_sort(&figures->processes, compare_processes);
	vec_sort(&figures->interrupts, compare_rates);
	vec_sort(&figures->syscalls, compare_rates);
	vec_sort(&figures->cgroups, compare_cgroups);
}

void figures_deinit(struct figures *figures)
{
	vec_deinit(&figures->cores);
	vec_deinit(&figures->interrupts);
	vec_deinit(&figures->processes);
	vec_deinit(&figures->cgroups);
	vec_deinit(&figures->syscalls);
	vec_deinit(&figures->stacks);
	vec_deinit(&figures->missing);
	map_deinit(&figures->positions);
	arena_deinit(&figures->arena);
}
