#include "record/threads.h"

#include <sys/param.h>

#include "host/cgroup.h"
#include "host/command_line.h"
#include "host/proc.h"

static void describe_process(struct window *window, struct window_process *process,
			     const struct identity *identity, uint64_t time_ns)
{
	pid_t pid = (pid_t)identity->pid;
	bool traced = identity->role != ROLE_UNTRACED && !identity->kernel_thread;
	_cleanup_free_ char *cgroup =
		traced && !proc_is_gone(pid) ? cgroup_of_process(pid, NULL) : NULL;
	const struct container *container =
		cgroup ? containers_meet(window->containers, pid, cgroup, identity->nested) : NULL;
	_cleanup_free_ char *command_line = window->command_lines && identity->role == ROLE_TARGET
						    ? command_line_read(pid)
						    : NULL;

	if (traced)
		unwinder_watch(window->unwinder, pid, (pid_t)identity->tid, time_ns);

	const char *runtime = traced ? sources_meet_process(window->sources, identity) : NULL;

	memcpy(process->comm, identity->process_comm, COMM_SIZE);
	process->described = identity->role != ROLE_UNTRACED;
	capture_put(
		window->writer, TABLE_PROCESSES, process->id,
		&(struct capture_process){
			.pid = identity->pid,
			.parent_pid = identity->parent_pid,
			.comm = process->comm,
			.executable = traced ? unwinder_executable(window->unwinder, pid) : NULL,
			.cgroup = cgroup,
			.runtime = runtime,
			.command_line = command_line,
			.container = container ? container->name : NULL,
			.container_id = container ? container->id : NULL,
			.pod = container ? container->pod : NULL,
			.namespace = container ? container->namespace : NULL,
		});
}

static struct window_process *add_to_process(struct window *window, const struct identity *identity,
					     uint64_t time_ns)
{
	struct map_entry *entry = map_insert(&window->processes, identity->process_key);
	struct window_process *process = entry->pointer;

	if (!process) {
		process = entry->pointer = xcalloc(1, sizeof(*process));
		process->key = identity->process_key;
		process->id = capture_reserve(window->writer, TABLE_PROCESSES);
		describe_process(window, process, identity, time_ns);
	}
	process->thread_count++;
	return process;
}

static void set_live(struct window *window, struct window_thread *thread, bool live)
{
	window->live_targets += live - thread->live;
	thread->live = live;
}

static struct window_thread *get_thread(struct window *window, const struct identity *identity,
					uint64_t time_ns)
{
	struct map_entry *entry = map_insert(&window->threads, identity->key);
	struct window_thread *thread = entry->pointer;

	if (!thread) {
		thread = entry->pointer = xcalloc(1, sizeof(*thread));
		thread->id = capture_reserve(window->writer, TABLE_THREADS);
		thread->process = add_to_process(window, identity, time_ns);
	}
	/* The two rings are read in turn, so an older record may come after a newer one. */
	if (time_ns < thread->seen_ns)
		return thread;
	if (identity->role == ROLE_TARGET && thread->identity.role != ROLE_TARGET) {
		window->all_targets++;
		set_live(window, thread, true);
	}
	if (strncmp(thread->process->comm, identity->process_comm, COMM_SIZE) != 0 ||
	    (!thread->process->described && identity->role != ROLE_UNTRACED))
		describe_process(window, thread->process, identity, time_ns);
	thread->identity = *identity;
	thread->seen_ns = time_ns;
	thread->dirty = true;
	return thread;
}

struct window_thread *threads_get(struct window *window, const struct record_header *about)
{
	return get_thread(window, &about->thread, about->time_ns);
}

struct window_thread *threads_get_woken(struct window *window, const struct identity *identity,
					uint64_t time_ns)
{
	struct window_thread *thread = map_pointer(&window->threads, identity->key);

	return thread && thread->identity.role >= identity->role
		       ? thread
		       : get_thread(window, identity, time_ns);
}

uint32_t threads_mention(struct window *window, const struct identity *identity, uint64_t time_ns)
{
	return identity->pid ? get_thread(window, identity, time_ns)->id : 0;
}

void threads_apply_ledger(struct window *window, const struct ledger_record *record)
{
	bool is_closed = window_holds(window, record->closed.start_ns);
	const struct period *period = is_closed ? &record->closed : &record->open;
	struct window_thread *thread = map_pointer(&window->threads, record->header.thread.key);

	if (window_holds(window, period->start_ns)) {
		thread = threads_get(window, &record->header);
		thread->join_address = record->join_address;
		thread->dirty = true;
		if (period->end_ns >= thread->period.end_ns)
			thread->period = *period;
	}
	if (thread && record->exited)
		set_live(window, thread, false);
}

void threads_retire_unseen(struct window *window, uint64_t time_ns)
{
	map_for_each(entry, &window->threads) {
		struct window_thread *thread = entry->pointer;

		if (thread->seen_ns < time_ns)
			set_live(window, thread, false);
	}
}

void threads_release_held(struct window *window, struct window_thread *thread)
{
	vec_for_each(event, &thread->held.events)
		window_add_event(window, event);
	vec_deinit(&thread->held.events);
}

static void write_thread(struct window *window, struct window_thread *thread)
{
	static const enum thread_role roles[] = {
		[ROLE_UNTRACED] = THREAD_SEEN,
		[ROLE_FOLLOWED] = THREAD_FOLLOWED,
		[ROLE_TARGET] = THREAD_TARGET,
	};
	const struct period *period = &thread->period;
	struct capture_thread row = {
		.start_ns = MAX(period->start_ns, window->start_ns) - window->start_ns,
		.end_ns = MAX(period->end_ns, window->start_ns) - window->start_ns,
		.switches = period->switches,
		.process = thread->process->id,
		.tid = thread->identity.tid,
		/* One that is named in this window, but lived in another, has no ledger here. */
		.role = period->end_ns ? roles[thread->identity.role] : THREAD_SEEN,
		.kernel_thread = thread->identity.kernel_thread,
		.comm = thread->identity.comm,
	};

	if (!thread->dirty)
		return;
	for (int state = 0; state < STATE_COUNT; state++)
		row.state_ns[state] = period->state_ns[state];
	capture_put(window->writer, TABLE_THREADS, thread->id, &row);
	window->info.window_ns = MAX(window->info.window_ns, row.end_ns);
	thread->dirty = false;
}

void threads_write(struct window *window)
{
	map_for_each(entry, &window->threads)
		write_thread(window, entry->pointer);
}

static void free_thread(struct window *window, struct window_thread *thread)
{
	if (!--thread->process->thread_count) {
		map_remove(&window->processes, thread->process->key);
		free(thread->process);
	}
	vec_deinit(&thread->held.events);
	free(thread);
}

void threads_forget(struct window *window, uint64_t key)
{
	struct window_thread *thread = map_pointer(&window->threads, key);

	if (!thread)
		return;
	set_live(window, thread, false);
	threads_release_held(window, thread);
	write_thread(window, thread);
	map_remove(&window->threads, key);
	free_thread(window, thread);
}

void threads_deinit(struct window *window)
{
	map_for_each(entry, &window->threads)
		free_thread(window, entry->pointer);
	map_deinit(&window->threads);
	map_deinit(&window->processes);
}
