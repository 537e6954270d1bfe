/* threadsnoop: a line for each new thread, with the function that it starts in. */

#include "base/map.h"
#include "base/pattern.h"
#include "bcc/table.h"
#include "bpf/bcc/threads.h"
#include "bpf/bcc/threads.skel.h"
#include "host/maps.h"
#include "host/proc.h"
#include "probe/uprobe.h"
#include "render/message.h"
#include "unwind/inspect.h"

#define THREAD_LIBRARIES "libc.* libc-* libpthread* ld-musl*"

struct threadsnoop {
	struct tool tool;
	struct table table;
	struct unwinder *unwinder;
	const struct bpf_program *probe;
	fd_list uprobes;
	struct map probed; /* the libraries that were seen, by device and inode */
};

/* A library without the function, or one that cannot be read, only leaves threads unnamed. */
static struct error *probe_library(struct threadsnoop *self, int held, const char *path,
				   pid_t only_pid)
{
	_cleanup_(elf_file_destroyp) struct elf_file *file = elf_file_create(file_open_held(held));
	_cleanup_(symtab_deinit) struct symtab symbols = {};
	uint64_t address, size;

	symtab_init(&symbols, file, SHT_DYNSYM);
	if (!symtab_find(&symbols, "pthread_create", &address, &size))
		return NULL;

	const Elf64_Phdr *segment = elf_file_segment_at(file, address);

	if (!segment || !(segment->p_flags & PF_X))
		return NULL;

	struct probe_site site = { .offset = address - segment->p_vaddr + segment->p_offset };

	return uprobes_attach(self->probe, file, path, &(site_list){ .items = &site, .count = 1 },
			      only_pid, &self->uprobes);
}

/* Probes the process's thread libraries: for it alone if `only_pid` is its id, or 0 for all. */
static struct error *probe_process(struct threadsnoop *self, pid_t pid, pid_t only_pid)
{
	_cleanup_(maps_close) struct maps_reader maps = maps_open(pid);

	for (struct map_region region; maps_next(&maps, &region);) {
		const char *path = region.path;
		struct stat status;

		if (*path != '/' || !pattern_list_matches(THREAD_LIBRARIES, basename(path)))
			continue;

		_cleanup_close_ int root = file_hold_root(pid);
		_cleanup_close_ int held = file_hold_in_root(root, path, 0, &status);

		if (held < 0)
			continue;

		uint64_t identity = hash_number(status.st_dev) ^ status.st_ino;

		if (only_pid || !map_insert(&self->probed, identity)->value++)
			TRY(probe_library(self, held, path, only_pid));
	}
	return NULL;
}

static struct error *probe_targets(struct threadsnoop *self)
{
	const struct target *target = &self->tool.target;

	vec_for_each(pid, &target->ids)
		TRY(probe_process(self, *pid, *pid));
	if (target->ids.count)
		return NULL;

	_cleanup_vec_ pid_list pids = proc_list_processes();

	vec_for_each(pid, &pids)
		TRY(probe_process(self, *pid, 0));
	return NULL;
}

static void print_thread(struct tool *tool, const void *record, size_t size)
{
	struct threadsnoop *self = (struct threadsnoop *)tool;
	const struct thread_event *event = record;
	const struct task_event *creator = &event->creator;
	struct short_text address = short_printf("%#llx", event->function);
	const char *name = event->function ? address.text : "[unknown]";

	(void)size;
	unwinder_advance(self->unwinder, creator->time_ns);
	unwinder_watch(self->unwinder, (pid_t)creator->pid, (pid_t)creator->tid, creator->time_ns);

	const struct frame *frame =
		event->function
			? unwinder_frame_at(self->unwinder, (pid_t)creator->pid, event->function)
			: NULL;

	TABLE_ROW(&self->table, NUMBER_CELL(unix_time_ns(creator->time_ns)),
		  NUMBER_CELL(tool_since_start_ns(tool, creator->time_ns) / NS_PER_MS),
		  NUMBER_CELL(creator->pid), TEXT_CELL(creator->comm), NUMBER_CELL(event->new_tid),
		  TEXT_CELL(frame ? frame->name : name));
}

static void follow_mappings(struct tool *tool, uint64_t seen_ns)
{
	struct unwinder *unwinder = ((struct threadsnoop *)tool)->unwinder;

	unwinder_advance(unwinder, seen_ns);
	unwinder_trim(unwinder);
}

static struct error *run(struct tool *tool)
{
	static const struct column columns[] = {
		{ .key = "time_unix_ns" },
		{ .title = "TIME(ms)", .width = -10 },
		{ "PID", -7, .key = "pid" },
		{ "COMM", -16, .key = "comm" },
		{ .key = "new_tid" },
		{ "FUNC", .key = "function" },
		{},
	};
	struct threadsnoop *self = (struct threadsnoop *)tool;
	struct threads_bpf *bpf;

	COLLECTOR_OPEN(&tool->collector, threads_bpf, bpf, &tool->target);
	TRY(unwinder_create(WAKE_FOR_EACH_EVENT, &self->unwinder));
	vec_for_each(pid, &tool->target.ids)
		unwinder_watch(self->unwinder, *pid, *pid, clock_ns(CLOCK_MONOTONIC));
	TRY(collector_start(&tool->collector));
	self->probe = bpf->progs.on_pthread_create;

	_cleanup_error_ struct error *refusal = perf_events_check("name the threads' functions");

	if (refusal)
		message_note("%s; %s", refusal->message, refusal->hint);
	else
		TRY(probe_targets(self));
	tool_announce(tool, NULL);
	self->table = table_of_events(tool, columns);
	return tool_trace(tool);
}

static struct error *threadsnoop_main(struct command_line *line)
{
	struct threadsnoop self = {
		.tool.run = run,
		.tool.event = print_thread,
		.tool.tick = follow_mappings,
	};
	const struct command_option options[] = { { OPTION_PID('p') }, {} };
	struct error *error = tool_main(&self.tool, options, line);

	uprobes_close(&self.uprobes);
	unwinder_destroyp(&self.unwinder);
	map_deinit(&self.probed);
	return error;
}
REGISTER_TOOL(threadsnoop, "each new thread, and the function that it starts in",
	      .about = "Prints each new thread, with the function that it starts in.\n",
	      .examples = "  wallprof threadsnoop         in every process\n"
			  "  wallprof threadsnoop -p 185  in process 185\n");
