#include "unwind/unwinder.h"

#include "unwind/state.h"

struct error *unwinder_create(enum map_wakeups wakeups, struct unwinder **out)
{
	_cleanup_(unwinder_destroyp) struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	unwinder->objects.notes = unwinder->kernel.notes = &unwinder->notes;
	TRY(process_table_init(&unwinder->processes, &unwinder->objects, &unwinder->notes,
			       wakeups));
	*out = take_ptr(&unwinder);
	return NULL;
}

static void forget_generated_frames(struct unwinder *unwinder)
{
	map_for_each(entry, &unwinder->processes.by_pid)
		for (struct process *process = entry->pointer; process; process = process->earlier)
			jit_forget(&process->jit);
	jit_frames_deinit(&unwinder->generated);
}

void unwinder_destroy(struct unwinder *unwinder)
{
	object_lines_deinit(&unwinder->lines);
	forget_generated_frames(unwinder);
	process_table_deinit(&unwinder->processes);
	object_store_deinit(&unwinder->objects);
	kernel_names_deinit(&unwinder->kernel);
	notes_deinit(&unwinder->notes);
	free(unwinder);
}

int unwinder_fd(const struct unwinder *unwinder)
{
	return map_feed_fd(unwinder->processes.feed);
}

void unwinder_spill(struct unwinder *unwinder)
{
	map_feed_spill(unwinder->processes.feed);
}

void unwinder_advance(struct unwinder *unwinder, uint64_t time_ns)
{
	process_table_advance(&unwinder->processes, time_ns);
}

void unwinder_watch(struct unwinder *unwinder, pid_t pid, pid_t tid, uint64_t time_ns)
{
	process_table_advance(&unwinder->processes, time_ns);
	process_watch(&unwinder->processes, pid, tid, time_ns);
}

void unwinder_read_kernel_symbols(struct unwinder *unwinder)
{
	kernel_names_read_ahead(&unwinder->kernel);
}

void unwind_kernel(struct unwinder *unwinder, const uint64_t *addresses, size_t count,
		   struct unwound *out)
{
	kernel_names_unwind(&unwinder->kernel, addresses, count, out);
}

size_t unwinder_source_lines(struct unwinder *unwinder, const struct frame *frame,
			     struct source_line *lines, size_t max_lines)
{
	if (!max_lines)
		return 0;
	if (frame->kind == FRAME_JIT)
		return jit_source_line(frame, lines);
	if (!frame->object)
		return 0;
	return object_source_lines(frame->object, frame, &unwinder->lines, lines, max_lines);
}

uint64_t unwinder_take_lost(struct unwinder *unwinder)
{
	uint64_t lost = unwinder->processes.lost;

	unwinder->processes.lost = 0;
	return lost;
}

char *unwinder_take_note(struct unwinder *unwinder)
{
	return notes_take(&unwinder->notes);
}

void unwinder_close_unused(struct unwinder *unwinder, uint64_t now_ns)
{
	object_store_sweep(&unwinder->objects, now_ns);
}

void unwinder_trim(struct unwinder *unwinder)
{
	object_lines_deinit(&unwinder->lines);
	forget_generated_frames(unwinder);
	process_table_trim(&unwinder->processes);
	object_store_trim(&unwinder->objects);
	kernel_names_trim(&unwinder->kernel);
}
