#include "unwind/unwinder.h"

#include "unwind/code_source.h"
#include "unwind/state.h"

struct error *unwinder_create(struct unwinder **out)
{
	_cleanup_(unwinder_destroyp) struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	unwinder->objects.notes = unwinder->jit.notes = unwinder->kernel.notes = &unwinder->notes;
	unwinder->kernel.path = "/proc/kallsyms";
	kernel_names_read_ahead(&unwinder->kernel);
	TRY(process_table_init(&unwinder->processes, &unwinder->objects, &unwinder->notes));
	*out = take_ptr(&unwinder);
	return NULL;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	line_reader_deinit(&unwinder->lines);
	jit_names_trim(&unwinder->jit, &unwinder->processes);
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

void unwinder_advance(struct unwinder *unwinder, uint64_t time_ns)
{
	process_table_advance(&unwinder->processes, time_ns);
}

void unwinder_watch(struct unwinder *unwinder, pid_t pid, pid_t tid, uint64_t time_ns)
{
	process_table_advance(&unwinder->processes, time_ns);
	process_watch(&unwinder->processes, pid, tid, time_ns);
}

void unwind_kernel(struct unwinder *unwinder, const uint64_t *addresses, size_t count,
		   struct unwound *out)
{
	kernel_names_unwind(&unwinder->kernel, addresses, count, out);
}

size_t unwinder_source_lines(struct unwinder *unwinder, const struct frame *frame,
			     struct source_line *lines, size_t max_lines)
{
	const struct object *object = frame->object;
	size_t count = 0;

	if (!max_lines)
		return 0;
	if (frame->kind == FRAME_JIT)
		return jit_source_line(frame, lines);
	if (!object)
		return 0;
	if (object->source && object->source->lines)
		count = object->source->lines(object->source_state, frame, lines, max_lines);
	return count ?: line_reader_read(&unwinder->lines, frame, lines, max_lines);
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
	line_reader_deinit(&unwinder->lines);
	jit_names_trim(&unwinder->jit, &unwinder->processes);
	process_table_trim(&unwinder->processes);
	object_store_trim(&unwinder->objects);
	kernel_names_trim(&unwinder->kernel);
}
