#include "record/window.h"

#include <sys/param.h>

#include "base/intern.h"
#include "host/syscall_names.h"

enum {
	MAX_INLINE_DEPTH = 32
};

struct window *window_create(struct capture_writer *writer, struct unwinder *unwinder,
			     uint64_t start_ns)
{
	struct window *window = xcalloc(1, sizeof(*window));

	window->writer = writer;
	window->unwinder = unwinder;
	window->start_ns = start_ns;
	window->end_ns = WINDOW_OPEN;
	return window;
}

void window_forget_frames(struct window *window)
{
	map_deinit(&window->frame_ids);
	vec_deinit(&window->frames);
	memset(window->recent_stacks, 0, sizeof(window->recent_stacks));
}

void window_destroy(struct window *window)
{
	window_forget_frames(window);
	map_deinit(&window->peer_names);
	map_deinit(&window->lock_holders);
	arena_deinit(&window->text);
	free(window);
}

static uint32_t frame_id(struct window *window, const struct frame *frame)
{
	struct map_entry *entry = map_insert(&window->frame_ids, (uintptr_t)frame);

	if (entry->value)
		return entry->value;
	entry->value = capture_intern(window->writer, TABLE_FRAMES,
				      &(struct capture_frame){
					      .name = frame->name,
					      .module = frame->module,
					      .build_id = frame->build_id,
					      .kind = frame->kind,
					      .address = frame->address,
					      .function_offset = frame->function_offset,
				      });
	/* Ids count up, so a smaller one is a row that an equal frame made before. */
	if (entry->value > window->last_frame_id) {
		window->last_frame_id = entry->value;
		vec_push(&window->frames, { frame, entry->value });
	}
	return entry->value;
}

uint32_t window_stack(struct window *window, const struct unwound *stack)
{
	uint64_t hash = hash_bytes(stack->frames, stack->depth * sizeof(uintptr_t));
	struct recent_stack *recent = &window->recent_stacks[hash % RECENT_STACKS];
	uint32_t id = 0;

	if (recent->hash == hash)
		return recent->id;
	for (size_t i = stack->depth; i--;)
		id = capture_push_frame(window->writer, id, frame_id(window, stack->frames[i]));
	*recent = (struct recent_stack){ hash, id };
	return id;
}

uint32_t window_call(struct window *window, int syscall_number)
{
	if (syscall_number < 0 || syscall_number >= CALL_NUMBER_LIMIT)
		return 0;

	uint32_t *id = &window->call_ids[syscall_number];

	if (!*id) {
		_cleanup_free_ char *numbered =
			xasprintf("syscall%s_%d", syscall_number < COMPAT_CALL_BASE ? "" : "32",
				  syscall_number % MAX_SYSCALLS);

		*id = capture_intern(
			window->writer, TABLE_CALLS,
			&(struct capture_call){ syscall_name(syscall_number) ?: numbered });
	}
	return *id;
}

void window_add_event(struct window *window, const struct capture_event *event)
{
	capture_add(window->writer, TABLE_EVENTS, event);
	window->event_count++;
}

uint64_t window_offset_ns(const struct window *window, uint64_t time_ns)
{
	return MIN(MAX(time_ns, window->start_ns), window->end_ns) - window->start_ns;
}

void window_add_loss(struct window *window, uint64_t time_ns, struct amount lost, const char *cause,
		     const char *cure)
{
	if (lost.count)
		capture_add(window->writer, TABLE_LOSSES,
			    &(struct capture_loss){ window_offset_ns(window, time_ns), lost.count,
						    lost.ns, cause, cure });
}

void window_add_note(struct window *window, const char *format, ...)
{
	_cleanup_free_ char *text = FORMAT_ARGUMENTS(format);

	capture_intern(window->writer, TABLE_NOTES, &(struct capture_note){ text });
}

static int compare_by_object(const void *left, const void *right)
{
	const struct frame *a = ((const struct window_frame *)left)->frame;
	const struct frame *b = ((const struct window_frame *)right)->frame;

	return COMPARE((uintptr_t)a->object, (uintptr_t)b->object)
		       ?: COMPARE(a->address, b->address);
}

void window_add_source_lines(struct window *window)
{
	/* The unwinder holds one file's DWARF at a time. */
	vec_sort(&window->frames, compare_by_object);
	vec_for_each(used, &window->frames) {
		struct source_line lines[MAX_INLINE_DEPTH];
		size_t count = unwinder_source_lines(window->unwinder, used->frame, lines,
						     ARRAY_SIZE(lines));

		for (size_t i = 0; i < count; i++)
			capture_add(window->writer, TABLE_LINES,
				    &(struct capture_line){ used->id, lines[i].line,
							    lines[i].function, lines[i].file });
	}
}
