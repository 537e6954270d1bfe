#include "unwind/process.h"

#include <errno.h>
#include <limits.h>

#include "base/units.h"
#include "host/proc.h"
#include "unwind/remap.h"

/* Stacks of a process still arrive for a while after its end. */
#define LINGER_NS NS_PER_S
#define REFRESH_INTERVAL_NS NS_PER_S

struct error *process_table_init(struct process_table *table, struct object_store *objects,
				 struct notes *notes, enum map_wakeups wakeups)
{
	*table = (struct process_table){ .objects = objects, .notes = notes };
	return map_feed_create(wakeups, &table->feed);
}

/* Those before it go too. */
static void destroy_process(struct process *process)
{
	while (process) {
		struct process *earlier = process->earlier;

		space_release(process->space);
		jit_deinit(&process->jit);
		free(process->executable);
		free(process);
		process = earlier;
	}
}

void process_table_deinit(struct process_table *table)
{
	map_for_each(entry, &table->by_pid)
		destroy_process(entry->pointer);
	map_deinit(&table->by_pid);
	vec_deinit(&table->checks);
	map_feed_destroyp(&table->feed);
}

static void check_later(struct process_table *table, const struct process *process,
			uint64_t time_ns)
{
	vec_push(&table->checks, (struct liveness_check){ process->owner.pid, process->serial,
							  time_ns + LINGER_NS });
}

static struct process *begin_process(struct process_table *table, pid_t pid, uint64_t since_ns)
{
	struct map_entry *entry = map_insert(&table->by_pid, pid);
	struct process *process = xcalloc(1, sizeof(*process));

	process->owner.pid = process->owner.tid = pid;
	process->serial = ++table->next_serial;
	process->since_ns = since_ns;
	process->earlier = entry->pointer;
	entry->pointer = process;
	if (process->earlier)
		check_later(table, process->earlier, since_ns);
	return process;
}

struct object *process_object(struct process_table *table, const struct process *process,
			      struct mapped_file *file)
{
	if (!file->object)
		file->object = object_acquire(table->objects, &process->owner, &file->region,
					      file->mapped_ns);
	return file->object;
}

static void apply_mmap(struct process_table *table, struct process *process,
		       const struct map_event *event)
{
	if (remap_keeps_code(process->space, &event->region, event->tid, process->executable))
		return;

	struct mapped_file *file = space_map(&process->space, &event->region, event->time_ns);

	if (process->exited)
		process->owner.tid = event->tid;
	/* After an exec, the kernel maps the program first. */
	if (!process->executable && process->complete && !process->read_ns && event->region.inode)
		process->executable = xstrdup(event->region.path);
	if (!process->files_open)
		return;
	if (file)
		process_object(table, process, file);
	else
		jit_open_perf_map(&process->jit, &process->owner, event->time_ns);
}

static void read_proc(struct process_table *table, struct process *process, uint64_t time_ns);

static void apply_change(struct process_table *table, struct process *process,
			 const struct map_event *event)
{
	if (process->space && event->region.end)
		space_unmap(&process->space, event->region.start, event->region.end);
	process->complete = false;
	/* Now, since it may be gone by the time of its next stack. */
	if (process->watched)
		read_proc(table, process, event->time_ns);
}

static void apply_exec(struct process_table *table, const struct map_event *event)
{
	struct process *process = begin_process(table, event->pid, event->time_ns);
	const struct process *earlier = process->earlier;

	process->complete = true;
	if (!earlier)
		return;
	process->owner.parent = earlier->owner.parent;
	process->watched = process->files_open = earlier->watched;
}

static void apply_fork(struct process_table *table, const struct map_event *event)
{
	const struct process *parent = map_pointer(&table->by_pid, event->parent);
	struct process *child = begin_process(table, event->pid, event->time_ns);

	child->owner.parent = event->parent;
	if (!parent)
		return;
	child->space = space_share(parent->space);
	child->executable = parent->executable ? xstrdup(parent->executable) : NULL;
	child->complete = parent->complete;
	child->doubtful = parent->doubtful;
	child->watched = parent->watched;
	child->files_open = parent->files_open;
}

static void apply(struct process_table *table, const struct map_event *event)
{
	struct process *process = map_pointer(&table->by_pid, event->pid);

	switch (event->kind) {
	case MAP_EVENT_MMAP:
		if (process)
			apply_mmap(table, process, event);
		break;
	case MAP_EVENT_CHANGED:
		if (process)
			apply_change(table, process, event);
		break;
	case MAP_EVENT_EXEC:
		apply_exec(table, event);
		break;
	case MAP_EVENT_FORK:
		apply_fork(table, event);
		break;
	case MAP_EVENT_EXIT:
		if (process) {
			process->exited = true;
			check_later(table, process, event->time_ns);
		}
		break;
	case MAP_EVENT_LOST:
		table->lost += event->lost;
		map_for_each(entry, &table->by_pid) {
			process = entry->pointer;
			process->complete = false;
			process->doubtful = true;
			check_later(table, process, event->time_ns);
		}
		break;
	}
}

/* A leader that has exited still counts as a thread, until it is reaped. */
static bool is_alive(const struct process *process)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/task", process->owner.pid);
	return !proc_is_gone(process->owner.pid) && !stat(path, &status) &&
	       status.st_nlink > 2U + process->exited;
}

static void check_liveness(struct process_table *table, struct liveness_check check,
			   uint64_t time_ns)
{
	struct process *process = map_pointer(&table->by_pid, check.pid);

	if (process && process->serial == check.serial) {
		if (is_alive(process)) {
			if (process->exited)
				check_later(table, process, time_ns);
		} else if (process->exited || process->found_gone) {
			map_remove(&table->by_pid, check.pid);
			destroy_process(process);
		} else {
			/* It may have outlived time_ns, and left stacks that are yet to be read. */
			process->found_gone = true;
			check_later(table, process, clock_ns(CLOCK_MONOTONIC));
		}
		return;
	}
	for (; process && process->earlier; process = process->earlier)
		if (process->earlier->serial == check.serial &&
		    process->since_ns + LINGER_NS <= check.due_ns)
			destroy_process(take_ptr(&process->earlier));
}

void process_table_advance(struct process_table *table, uint64_t time_ns)
{
	for (const struct map_event *event; (event = map_feed_next(table->feed, time_ns));)
		apply(table, event);
	if (table->checks_done == table->checks.count ||
	    table->checks.items[table->checks_done].due_ns > time_ns)
		return;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (time_ns > now_ns)
		time_ns = now_ns;
	while (table->checks_done < table->checks.count &&
	       table->checks.items[table->checks_done].due_ns <= time_ns)
		check_liveness(table, table->checks.items[table->checks_done++], time_ns);
	if (table->checks_done * 2 < table->checks.count)
		return;
	table->checks.count -= table->checks_done;
	memmove(table->checks.items, table->checks.items + table->checks_done,
		table->checks.count * sizeof(*table->checks.items));
	table->checks_done = 0;
}

void process_table_trim(struct process_table *table)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	map_for_each(entry, &table->by_pid) {
		struct process *process = entry->pointer;

		if (process->exited || is_alive(process))
			continue;
		process->found_gone = true;
		check_later(table, process, now_ns);
	}
}

/* Once a thread has exited, the leader too, its directory shows no mappings. Any other will do. */
static int read_maps_of_any_thread(struct process *process, struct space **space)
{
	int code = space_read_proc(space, process->owner.tid);

	if (*space || code == EACCES || code == EPERM)
		return code;

	_cleanup_vec_ pid_list tids = proc_list_threads(process->owner.pid);

	vec_for_each(tid, &tids) {
		if (*space || space_read_proc(space, *tid) || !*space)
			continue;
		process->owner.tid = *tid;
		process->exited |= *tid != process->owner.pid;
	}
	return 0;
}

/* Takes out what came after time_ns. Returns false if all of it did. */
static bool rewind_space(struct process_table *table, pid_t pid, struct space **space,
			 uint64_t time_ns)
{
	size_t count;
	const struct map_event *events = map_feed_pending(table->feed, &count);

	for (size_t i = 0; i < count; i++) {
		const struct map_event *event = &events[i];

		if (event->pid != pid || event->time_ns <= time_ns)
			continue;
		if (event->kind == MAP_EVENT_EXEC || event->kind == MAP_EVENT_FORK)
			return false;
		if (event->kind == MAP_EVENT_CHANGED ? event->region.end : event->region.inode)
			space_unmap(space, event->region.start, event->region.end);
	}
	return true;
}

static void read_executable(struct process *process)
{
	_cleanup_free_ char *link = xasprintf("/proc/%d/exe", process->owner.tid);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	if (length <= 0)
		return;
	free(process->executable);
	process->executable = xstrndup(path, length);
}

static void open_files(struct process_table *table, struct process *process)
{
	process->files_open = true;
	if (!process->space)
		return;
	vec_for_each(mapping, &process->space->mappings)
		if (mapping->file)
			process_object(table, process, mapping->file);
		else
			jit_open_perf_map(&process->jit, &process->owner,
					  clock_ns(CLOCK_MONOTONIC));
}

/* Where /proc shows nothing, or a later program, what the events have told is kept. */
static void read_proc(struct process_table *table, struct process *process, uint64_t time_ns)
{
	struct space *space = NULL;
	bool is_current = process == map_pointer(&table->by_pid, process->owner.pid);
	int code = is_current ? read_maps_of_any_thread(process, &space) : 0;

	if (code && !process->complete)
		notes_add(table->notes,
			  "may not read the mappings of process %d, so its stacks have no names; "
			  "run it with sudo or as that process's user, or add CAP_SYS_PTRACE",
			  process->owner.pid);
	process->complete = true;
	process->read_ns = time_ns ?: 1;
	if (space)
		remap_restore_files(&space, table->objects, &process->owner);
	if (space && !rewind_space(table, process->owner.pid, &space, time_ns))
		space_release(take_ptr(&space));
	if (!space && !process->doubtful)
		return;

	/* The old space goes last, so that its files need not be opened again. */
	struct space *old = process->space;

	process->space = space;
	process->doubtful = false;
	if (space)
		read_executable(process);
	open_files(table, process);
	space_release(old);
}

void process_refresh(struct process_table *table, struct process *process, uint64_t time_ns)
{
	if (time_ns >= (process->read_ns ?: process->since_ns) + REFRESH_INTERVAL_NS)
		read_proc(table, process, time_ns);
}

struct process *process_watch(struct process_table *table, pid_t pid, pid_t tid, uint64_t time_ns)
{
	if (pid <= 0)
		return NULL;

	struct process *current = map_pointer(&table->by_pid, pid);

	if (!current) {
		current = begin_process(table, pid, 0);
		check_later(table, current, time_ns); /* its exit may have passed already */
	}

	struct process *process = current;

	while (process && process->since_ns > time_ns)
		process = process->earlier;
	current->watched = true;
	if (!process)
		return NULL;
	if (process->exited && tid > 0)
		process->owner.tid = tid;
	if (!process->complete)
		read_proc(table, process, time_ns);
	if (!process->files_open)
		open_files(table, process);
	return process;
}
