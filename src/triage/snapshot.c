#include "triage/snapshot.h"

#include "base/units.h"
#include "container/select.h"
#include "host/cgroup.h"

static void add_task(struct snapshot_tasks *tasks, const struct proc_task *task)
{
	vec_push(&tasks->all, *task);
	map_insert(&tasks->index, task->tid)->value = tasks->all.count;
}

static void add_process(struct snapshot *snapshot, pid_t pid)
{
	struct proc_task task;

	if (pid == getpid() || map_find(&snapshot->processes.index, pid) ||
	    !proc_read_process(pid, &task))
		return;
	add_task(&snapshot->processes, &task);

	_cleanup_vec_ pid_list tids = proc_list_threads(pid);

	vec_for_each(tid, &tids)
		if (proc_read_thread(pid, *tid, &task))
			add_task(&snapshot->threads, &task);
}

void snapshot_take(struct snapshot *snapshot, const struct target *target, const char *directory)
{
	snapshot->time_ns = clock_ns(CLOCK_MONOTONIC);
	snapshot->boot_ticks = clock_ns(CLOCK_BOOTTIME) / ticks_to_ns(1);

	_cleanup_vec_ pid_list pids = target->containers.list ? containers_list_processes(target)
				      : directory             ? cgroup_list_processes(directory)
							      : proc_list_processes();

	vec_for_each(pid, &pids)
		add_process(snapshot, *pid);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	vec_deinit(&snapshot->processes.all);
	vec_deinit(&snapshot->threads.all);
	map_deinit(&snapshot->processes.index);
	map_deinit(&snapshot->threads.index);
}

void snapshot_count_waiters(const struct snapshot *snapshot, struct figures *figures)
{
	vec_for_each(thread, &snapshot->threads.all) {
		bool stuck = thread->state == 'D';

		if (!stuck && (thread->state != 'S' || thread->kernel_thread ||
			       !proc_waits_for_mutex(thread->pid, thread->tid)))
			continue;

		size_t position = map_value(&snapshot->processes.index, thread->pid) - 1;
		struct process_figures *process = figures_process(
			figures, thread->pid, snapshot->processes.all.items[position].comm);

		*(stuck ? &process->stuck : &process->locked) += 1;
	}
}
