#include "runtime/python/coroutines.h"

#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"

/* Of a small integer that stands in a frame's stack in place of a reference. */
#define INTEGER_TAG 3

static uint64_t frame_of(const struct python_heap *heap, uint64_t generator)
{
	const struct python_layout *layout = &heap->process->layout.python;

	return layout->entry_style == PYTHON_ENTERS_EACH_FRAME
		       ? object_field(heap, generator, heap->offsets.generator_frame)
		       : object_start(layout, generator) + heap->offsets.generator_frame;
}

/* With the frame in the cursor. */
static enum coroutine_state state_of(const struct python_heap *heap, uint64_t generator,
				     const struct python_cursor *frame)
{
	const struct python_objects *offsets = &heap->offsets;
	const struct python_layout *layout = &heap->process->layout.python;

	/* Before 3.10, a running frame keeps the end of its stack to itself. */
	if (!offsets->generator_state) {
		if (!python_field(frame, offsets->frame_values_end))
			return COROUTINE_OTHER;
		return (int32_t)python_field(frame, layout->frame_instruction) < 0
			       ? COROUTINE_NEW
			       : COROUTINE_SUSPENDED;
	}

	int8_t state = (int8_t)(layout->entry_style == PYTHON_ENTERS_EACH_FRAME
					? python_field(frame, offsets->generator_state)
					: object_field(heap, generator, offsets->generator_state));

	if (state < offsets->state_created || state >= offsets->state_running)
		return COROUTINE_OTHER;
	return state == offsets->state_created ? COROUTINE_NEW : COROUTINE_SUSPENDED;
}

/* What a suspended frame awaits is the last on its stack of values. */
static uint64_t awaited_by(const struct python_heap *heap, uint64_t address,
			   const struct python_cursor *frame, watched_words *watched)
{
	const struct python_objects *offsets = &heap->offsets;
	uint64_t end = python_field(frame, offsets->frame_values_end), last[2];

	if (offsets->stack_end == STACK_END_DEPTH)
		end = python_field(frame, offsets->frame_values) + 8ULL * (uint32_t)end;
	else if (offsets->stack_end == STACK_END_INDEX)
		end = address + offsets->frame_locals + 8ULL * (uint32_t)end;
	runtime_read(heap->process->pid, end - sizeof(last), last, sizeof(last));

	/* From 3.15, an index or a null follows it. */
	size_t which = last[1] > PYTHON_REFERENCE_TAG && (last[1] & INTEGER_TAG) != INTEGER_TAG;

	vec_push(watched, { end - sizeof(last) + 8 * which, last[which] });
	return last[which] & ~(uint64_t)PYTHON_REFERENCE_TAG;
}

/* The coroutine or generator that the object is or wraps, or 0. */
static uint64_t as_generator(struct python_heap *heap, uint64_t object)
{
	enum object_kind kind = object_kind(heap, object);

	if (kind == OBJECT_GENERATOR_WRAPPER) {
		object = object_field(heap, object, PYTHON_OBJECT_BODY);
		kind = object_kind(heap, object);
	}
	return kind == OBJECT_COROUTINE || kind == OBJECT_GENERATOR ? object : 0;
}

void await_chain_read(struct code_objects *codes, uint64_t coroutine, struct await_chain *out,
		      watched_words *watched)
{
	struct python_heap *heap = codes->heap;
	const struct python_layout *layout = &heap->process->layout.python;
	pid_t pid = heap->process->pid;

	out->state = COROUTINE_OTHER;
	out->frame = out->innermost = out->count = 0;
	for (uint64_t next = as_generator(heap, coroutine); next && out->count < MAX_AWAIT_DEPTH;) {
		uint64_t frame = frame_of(heap, next);
		struct python_cursor cursor;
		enum coroutine_state state = python_read_frame(layout, pid, frame, &cursor)
						     ? state_of(heap, next, &cursor)
						     : COROUTINE_OTHER;

		if (!out->count) {
			out->frame = frame;
			out->state = state;
		}
		if (state == COROUTINE_OTHER)
			return;
		next = state == COROUTINE_NEW
			       ? 0
			       : as_generator(heap, awaited_by(heap, frame, &cursor, watched));
		vec_push(watched,
			 { frame + layout->frame_code, python_field(&cursor, layout->frame_code) });
		vec_push(watched, { frame + layout->frame_instruction,
				    python_field(&cursor, layout->frame_instruction) });
		cursor.code =
			python_field(&cursor, layout->frame_code) & ~(uint64_t)PYTHON_REFERENCE_TAG;
		cursor.globals = python_field(&cursor, layout->frame_globals);

		int32_t offset = python_instruction_offset(layout, pid, cursor.code, &cursor);

		cursor.fingerprint = python_fingerprint(layout, pid, cursor.code, &cursor);
		code_objects_meet(codes, &cursor);
		out->innermost = frame;
		out->frames[out->count++] =
			(struct python_frame){ cursor.code, cursor.fingerprint, offset };
	}
}
