#include "probe/attacher.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/units.h"
#include "host/proc.h"
#include "host/signals.h"
#include "probe/catalog.h"
#include "probe/outline.h"
#include "probe/uprobe.h"
#include "trace/loader.h"
#include "unwind/space.h"

#define SWEEP_NS NS_PER_S

enum {
	HURRIED_NICE = -10,
	MAX_LEARNED_CALLERS = 256,
};

struct probed_process {
	pid_t pid;
	uint64_t key, seen_ns;
	struct map files; /* the planned files that it has probes in */
	size_t callers;
	bool unreachable; /* a note has said so */
	fd_list links;
};

struct attacher {
	struct attacher_options with;
	struct catalog catalog;
	struct map processes; /* pid -> struct probed_process */
	struct ring_buffer *notices;
	struct map_feed *mappings;
	struct planned_file *wide_file;
	struct planned_file *named_file; /* by the spec: probed before a process maps it */
	fd_list wide_links, dead_links, closing_links;
	struct error *error; /* the first, until the thread runs */
	pthread_t thread, closer;
	bool has_thread, has_closer, started;
	int stop_fd;
};

static void complain(struct attacher *attacher, struct error *error)
{
	if (error && (error->code == ESRCH || error->code == ENOENT))
		error_destroy(error);
	else if (attacher->started || attacher->error)
		attach_log_post(attacher->with.log, error);
	else
		attacher->error = error;
}

/* Returns whether there was anything to set. */
static bool probe_file(struct attacher *attacher, struct probed_process *process,
		       const struct planned_file *file)
{
	if (!file->sites.count || file->wide ||
	    map_insert(&process->files, (uintptr_t)file)->value++)
		return false;
	complain(attacher,
		 uprobes_attach(attacher->with.on_hit, file->object->file, file->object->path,
				&file->sites, process->pid, &process->links));
	return true;
}

static bool probe_mapped_files(struct attacher *attacher, struct probed_process *process)
{
	struct space *space = NULL;
	int code = space_read_proc(&space, process->pid);
	bool any = attacher->named_file && probe_file(attacher, process, attacher->named_file);

	if (!space && !process->unreachable && !attacher->wide_file) {
		struct error *error = uprobes_check_process(process->pid);

		process->unreachable = error;
		attach_log_post(attacher->with.log, error);
	}
	if (code && attacher->with.target->ids.count)
		complain(attacher, error_hint(error_from_code(code, "cannot look into process %d",
							      process->pid),
					      "run it with sudo, or add CAP_SYS_PTRACE"));
	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapped_file *mapped = space->mappings.items[i].file;

		if (mapped && mapped->region.inode)
			any |= probe_file(
				attacher, process,
				catalog_mapped(&attacher->catalog, process->pid, &mapped->region));
	}
	space_release(space);
	return any;
}

static void note_lateness(struct attacher *attacher, uint64_t since_ns)
{
	struct attach_log *log = attacher->with.log;

	pthread_mutex_lock(&log->lock);
	log->late_processes++;
	log->late_ns = MAX(log->late_ns, clock_ns(CLOCK_MONOTONIC) - since_ns);
	pthread_mutex_unlock(&log->lock);
}

static void retire_links(struct attacher *attacher, fd_list *links)
{
	vec_for_each(link, links)
		vec_push(&attacher->dead_links, *link);
	vec_deinit(links);
}

static void free_process(struct attacher *attacher, struct probed_process *process)
{
	retire_links(attacher, &process->links);
	map_deinit(&process->files);
	free(process);
}

/* Returns the process if it is new. */
static struct probed_process *meet(struct attacher *attacher, const struct notice *notice)
{
	struct map_entry *entry = map_insert(&attacher->processes, notice->pid);
	struct probed_process *process = entry->pointer;

	if (process && process->key == notice->process_key) {
		process->seen_ns = MAX(process->seen_ns, notice->time_ns);
		return NULL;
	}
	if (process)
		free_process(attacher, process);
	process = entry->pointer = xcalloc(1, sizeof(*process));
	*process = (struct probed_process){ .pid = (pid_t)notice->pid,
					    .key = notice->process_key,
					    .seen_ns = notice->time_ns };
	return process;
}

static bool has_site(const struct planned_file *file, uint64_t offset)
{
	vec_for_each(site, &file->sites)
		if (site->offset == offset && site->cookie.role == SITE_AFTER_CALL)
			return true;
	return false;
}

static struct error *probe_return_address(struct attacher *attacher, struct probed_process *process,
					  const struct planned_file *file, uint64_t offset)
{
	struct probe_site site = { .cookie.role = SITE_AFTER_CALL };

	if (!file->object->file || !follows_call(file->object->file, offset))
		return NULL;
	if (!distance_to_safe_site(file->object->file, offset, &site.cookie.value))
		return error_new("calls that return to offset 0x%" PRIx64 " of %s are not timed: "
				 "the kernel may run the code there wrongly under a probe",
				 offset, file->object->module);
	site.offset = offset + site.cookie.value;
	if (has_site(file, site.offset))
		return NULL;
	return uprobes_attach(attacher->with.on_hit, file->object->file, file->object->path,
			      &(site_list){ .items = &site, .count = 1 }, process->pid,
			      &process->links);
}

/* An open-ended function was called from a place that its file did not show. */
static void probe_caller(struct attacher *attacher, const struct notice *notice)
{
	struct probed_process *process = map_pointer(&attacher->processes, notice->pid);
	struct space *space = NULL;

	if (!process || process->callers++ >= MAX_LEARNED_CALLERS)
		return;
	space_read_proc(&space, process->pid);

	const struct mapping *mapping = space_find(space, notice->address);

	if (mapping && mapping->file && mapping->file->region.inode) {
		const struct planned_file *file =
			catalog_mapped(&attacher->catalog, process->pid, &mapping->file->region);
		uint64_t offset = mapped_file_offset(mapping->file, notice->address);

		complain(attacher, probe_return_address(attacher, process, file, offset));
	}
	space_release(space);
}

static void mark_sites(struct planned_file *file, bool wide)
{
	file->wide = wide;
	vec_for_each(site, &file->sites) {
		site->cookie.wide = wide;
		site->cookie.standby = !wide;
	}
}

static struct error *widen(struct attacher *attacher, struct planned_file *file)
{
	if (!file->sites.count)
		return NULL;
	mark_sites(file, true);
	attacher->wide_file = file;
	return uprobes_attach(attacher->with.on_hit, file->object->file, file->object->path,
			      &file->sites, 0, &attacher->wide_links);
}

/* Both sets of probes are in place when the BPF program changes over, so no hit is missed. */
static void narrow(struct attacher *attacher)
{
	if (!attacher->wide_file || attacher->with.target->mode == TARGET_ALL)
		return;
	mark_sites(take_ptr(&attacher->wide_file), false);
	map_for_each(entry, &attacher->processes)
		probe_mapped_files(attacher, entry->pointer);
	attacher->with.control->narrowed = true;
	uprobes_close(&attacher->wide_links);
}

/* A program that is probed everywhere needs no following of processes, but for their callers. */
static bool is_covered(const struct attacher *attacher)
{
	return attacher->wide_file && attacher->with.target->mode == TARGET_ALL;
}

static int take_notice(void *context, void *record, size_t size)
{
	struct attacher *attacher = context;
	const struct notice *notice = record;

	(void)size;
	if (notice->type == NOTICE_NON_TARGET) {
		narrow(attacher);
	} else if (notice->type == NOTICE_CALLER) {
		probe_caller(attacher, notice);
	} else {
		meet(attacher, notice);
		if (!is_covered(attacher) &&
		    probe_mapped_files(attacher, map_pointer(&attacher->processes, notice->pid)))
			note_lateness(attacher, notice->time_ns);
	}
	return 0;
}

static void take_mappings(struct attacher *attacher)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool lost = false;

	for (const struct map_event *event; (event = map_feed_next(attacher->mappings, now_ns));) {
		struct probed_process *process = map_pointer(&attacher->processes, event->pid);

		lost |= event->kind == MAP_EVENT_LOST;
		if (event->kind == MAP_EVENT_MMAP && process && event->region.inode &&
		    !is_covered(attacher) &&
		    probe_file(attacher, process,
			       catalog_mapped(&attacher->catalog, event->pid, &event->region)))
			note_lateness(attacher, event->time_ns);
		if (event->kind == MAP_EVENT_CHANGED && process && event->region.end &&
		    !is_covered(attacher) && probe_mapped_files(attacher, process))
			note_lateness(attacher, event->time_ns);
	}
	if (lost && !is_covered(attacher))
		map_for_each(entry, &attacher->processes)
			probe_mapped_files(attacher, entry->pointer);
}

/* Meets every process of the target. With `probe`, the new ones get their probes. */
static struct error *list_processes(struct attacher *attacher, bool probe)
{
	int fd = bpf_iter_create(attacher->with.process_list_fd);
	_cleanup_fclose_ FILE *list = fd < 0 ? NULL : fdopen(fd, "r");

	if (!list)
		return loader_error(errno, "list the processes");
	for (struct notice notice; fread(&notice, sizeof(notice), 1, list);) {
		struct probed_process *process = meet(attacher, &notice);

		if (process && probe && probe_mapped_files(attacher, process))
			note_lateness(attacher, notice.time_ns);
	}
	return NULL;
}

static void *close_links(void *links)
{
	uprobes_close(links);
	return NULL;
}

/* Finds the processes that have joined the target without a birth, and those that have left it. */
static void sweep(struct attacher *attacher, uint64_t now_ns)
{
	_cleanup_vec_ VEC(struct probed_process *) gone = {};
	_cleanup_error_ struct error *error = list_processes(attacher, !is_covered(attacher));

	map_for_each(entry, &attacher->processes)
		if (!error && ((struct probed_process *)entry->pointer)->seen_ns < now_ns)
			vec_push(&gone, entry->pointer);
	vec_for_each(process, &gone) {
		map_remove(&attacher->processes, (*process)->pid);
		free_process(attacher, *process);
	}
	if (attacher->has_closer && pthread_tryjoin_np(attacher->closer, NULL))
		return;
	vec_for_each(link, &attacher->dead_links)
		vec_push(&attacher->closing_links, *link);
	attacher->dead_links.count = 0;
	attacher->has_closer =
		attacher->closing_links.count &&
		!start_quiet_thread(&attacher->closer, close_links, &attacher->closing_links);
}

static void *keep_up(void *context)
{
	struct attacher *attacher = context;
	struct pollfd fds[] = {
		{ .fd = attacher->stop_fd, .events = POLLIN },
		{ .fd = attacher->with.notice_ring_fd, .events = POLLIN },
		{ .fd = map_feed_fd(attacher->mappings), .events = POLLIN },
	};
	uint64_t swept_ns = clock_ns(CLOCK_MONOTONIC);

	setpriority(PRIO_PROCESS, gettid(), HURRIED_NICE);
	while (poll(fds, ARRAY_SIZE(fds), SWEEP_NS / NS_PER_MS) < 0 || !fds[0].revents) {
		ring_buffer__consume(attacher->notices);
		take_mappings(attacher);

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (now_ns - swept_ns >= SWEEP_NS)
			sweep(attacher, swept_ns = now_ns);
	}
	return NULL;
}

/* Whether enough processes of the target run the file as their program, and no other does. */
static bool is_own_program(const struct attacher *attacher, const struct planned_file *file,
			   size_t enough)
{
	struct stat wanted, actual;
	size_t own = 0, others = 0;
	_cleanup_vec_ pid_list pids = proc_list_processes();

	if (!pids.count || fstat(file->object->file->fd, &wanted))
		return false;
	vec_for_each(pid, &pids) {
		_cleanup_free_ char *path = xasprintf("/proc/%d/exe", *pid);

		if (!stat(path, &actual) && actual.st_dev == wanted.st_dev &&
		    actual.st_ino == wanted.st_ino)
			++*(map_find(&attacher->processes, *pid) ? &own : &others);
	}
	return own >= enough && !others;
}

/* The command has not begun, so what it will map is probed ahead. */
static struct error *prepare_command(struct attacher *attacher)
{
	const struct target *target = attacher->with.target;
	struct planned_file *program = NULL;
	_cleanup_error_ struct error *unknown =
		catalog_named(&attacher->catalog, target->name, &program);

	catalog_add_libraries(&attacher->catalog);
	if (attacher->with.spec->file)
		error_destroy(catalog_named(&attacher->catalog, attacher->with.spec->file,
					    &attacher->named_file));
	TRY(catalog_check(&attacher->catalog));
	if (program && !target->no_children && is_own_program(attacher, program, 0))
		TRY(widen(attacher, program));
	map_for_each(entry, &attacher->processes)
		vec_for_each(file, &attacher->catalog.files)
			probe_file(attacher, entry->pointer, *file);
	return NULL;
}

static void catalog_process(struct attacher *attacher, pid_t pid)
{
	struct space *space = NULL;

	space_read_proc(&space, pid);
	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapped_file *mapped = space->mappings.items[i].file;

		if (mapped && mapped->region.inode)
			catalog_mapped(&attacher->catalog, pid, &mapped->region);
	}
	space_release(space);
}

/* Fails if no process of the target can be probed. If only some cannot, each gets a note. */
static struct error *check_processes(struct attacher *attacher)
{
	_cleanup_error_ struct error *last = NULL;

	map_for_each(entry, &attacher->processes) {
		error_destroy(last);
		last = uprobes_check_process((pid_t)entry->key);
		if (!last)
			break;
	}
	return take_ptr(&last);
}

static struct error *prepare_processes(struct attacher *attacher)
{
	const struct target *target = attacher->with.target;
	const char *name = attacher->with.spec->file;
	struct planned_file *named;

	if (name && target->mode == TARGET_ALL) {
		TRY(catalog_named(&attacher->catalog, name, &named));
		TRY(catalog_check(&attacher->catalog));
		return widen(attacher, named);
	}
	TRY(check_processes(attacher));
	map_for_each(entry, &attacher->processes)
		catalog_process(attacher, (pid_t)entry->key);
	/* A file that is named by its path may be loaded later. */
	if (name && strchr(name, '/'))
		error_destroy(catalog_named(&attacher->catalog, name, &attacher->named_file));
	TRY(catalog_check(&attacher->catalog));

	bool may_grow = target->mode != TARGET_TIDS && target->mode != TARGET_ALL &&
			!(target->mode == TARGET_PIDS && target->no_children);

	/* A program that runs twice in the target is one that forks. */
	vec_for_each(file, &attacher->catalog.files)
		if (may_grow && !attacher->wide_file && (*file)->sites.count &&
		    is_own_program(attacher, *file, 2))
			TRY(widen(attacher, *file));
	map_for_each(entry, &attacher->processes)
		probe_mapped_files(attacher, entry->pointer);
	return NULL;
}

struct error *attacher_create(const struct attacher_options *options, struct attacher **out)
{
	_cleanup_(attacher_destroyp) struct attacher *attacher = xcalloc(1, sizeof(*attacher));

	attacher->with = *options;
	attacher->stop_fd = eventfd(0, EFD_CLOEXEC);
	catalog_init(&attacher->catalog, options->spec, options->log);
	attacher->notices = ring_buffer__new(options->notice_ring_fd, take_notice, attacher, NULL);
	if (attacher->stop_fd < 0 || !attacher->notices)
		return loader_error(errno, "map a BPF ring buffer");
	TRY(map_feed_create(WAKE_FOR_EACH_EVENT, &attacher->mappings));
	TRY(list_processes(attacher, false));
	TRY(options->target->mode == TARGET_COMMAND ? prepare_command(attacher)
						    : prepare_processes(attacher));
	TRY(take_ptr(&attacher->error));
	attacher->started = true;

	int code = start_quiet_thread(&attacher->thread, keep_up, attacher);

	if (code)
		return error_from_code(code, "cannot start a thread");
	attacher->has_thread = true;
	*out = take_ptr(&attacher);
	return NULL;
}

void attacher_destroy(struct attacher *attacher)
{
	if (attacher->has_thread) {
		eventfd_write(attacher->stop_fd, 1);
		pthread_join(attacher->thread, NULL);
	}
	map_for_each(entry, &attacher->processes)
		free_process(attacher, entry->pointer);
	map_deinit(&attacher->processes);
	retire_links(attacher, &attacher->wide_links);
	uprobes_close(&attacher->dead_links);
	if (attacher->has_closer)
		pthread_join(attacher->closer, NULL);
	uprobes_close(&attacher->closing_links);
	ring_buffer__free(attacher->notices);
	map_feed_destroyp(&attacher->mappings);
	catalog_deinit(&attacher->catalog);
	error_destroy(attacher->error);
	closep(&attacher->stop_fd);
	free(attacher);
}
