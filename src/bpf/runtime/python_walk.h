/* Finds a thread's state in CPython, and follows its frames. */
#pragma once

#include "bpf/runtime/walk.h"

/* Threads and frames together, as a square, for a loop that the verifier gets through quickly. */
#define PYTHON_STEPS_ROOT 36
#define PYTHON_STRING_HASH 24
/* A read costs much the same whatever its size, so a frame or a code object gets one of this. */
#define PYTHON_READ_BYTES 80

/* Sets the cursor on the innermost frame, if `state` is this thread's and runs Python code. */
WALK_INLINE bool python_try_thread(const struct python_layout *python,
				   const struct stack_record *record, __u64 state,
				   struct python_cursor *cursor)
{
	/* pthread_self() is the thread pointer, or on arm64 a little below it. */
	if (record->thread_pointer - user_word(record, state + python->thread_id) >= 4096)
		return false;
	cursor->frame = user_word(record, state + python->thread_frame);
	cursor->cframe = cursor->frame;
	if (python->cframe_previous)
		cursor->frame = user_word(record, cursor->cframe + python->cframe_frame);
	cursor->found = cursor->frame ? state : 0;
	return cursor->frame;
}

/* `hint` is the thread's state from an earlier walk, or 0. */
WALK_INLINE void python_begin(const struct python_layout *python, const struct stack_record *record,
			      __u64 hint, struct python_context *out)
{
	__u64 holder = user_word(record, python->gil + PYTHON_GIL_HOLDER);

	out->cursor.interpreter = out->cursor.thread = out->cursor.found = out->cursor.frame = 0;
	out->count = out->unreadable = out->too_deep = 0;
	out->gil_holder = user_word(record, holder + python->thread_tid);
	if (!hint || !python_try_thread(python, record, hint, &out->cursor))
		out->cursor.interpreter = user_word(record, python->interpreters);
}

WALK_INLINE void python_push(struct python_context *out, __u64 code, __u32 fingerprint,
			     __s32 offset)
{
	__u64 index = out->count;

	/* Or the compiler checks one copy of the index and uses another. */
	__asm__ volatile("" : "+r"(index));
	if (index >= PYTHON_MAX_FRAMES) {
		out->too_deep = true;
		return;
	}
	out->frames[index] = (struct python_frame){ code, fingerprint, offset };
	out->count = index + 1;
}

/* The mask tells the verifier what the layout's offsets cannot exceed. */
WALK_INLINE __u64 python_field(const struct python_cursor *cursor, __u32 offset)
{
	return cursor->words[offset / 8 & (PYTHON_CURSOR_WORDS - 1)] >> offset % 8 * 8;
}

/* Addresses alone would not do: a new function may get those of a freed one, for all its parts. */
WALK_INLINE __u32 python_fingerprint(const struct python_layout *python, __u32 tid, __u64 code,
				     struct python_cursor *cursor)
{
	/* It ends in co_name and co_qualname. */
	__u32 start = python->code_name + 8 - PYTHON_READ_BYTES;
	__u64 hash;

	read_user(tid, cursor->words, PYTHON_READ_BYTES, code + start);
	read_user(tid, &hash, sizeof(hash),
		  python_field(cursor, PYTHON_READ_BYTES - 16) + PYTHON_STRING_HASH);
	return hash + (python_field(cursor, PYTHON_READ_BYTES - 8) >> 4) * 0x9e3779b1 +
	       python_field(cursor, python->code_first_line - start);
}

WALK_INLINE bool python_take_frame(const struct python_layout *python,
				   const struct stack_record *record, struct python_context *out)
{
	struct python_cursor *cursor = &out->cursor;
	__u32 tid = record->header.thread.tid;
	__u64 frame = cursor->frame;

	if (!read_user(tid, cursor->words, PYTHON_READ_BYTES, frame)) {
		out->unreadable = true;
		return false;
	}

	/* From 3.14, the low bits tell how the reference is counted. */
	__u64 code = python_field(cursor, python->frame_code) & ~7ULL;
	__s32 offset = (__s32)(python_field(cursor, python->frame_instruction) - code -
			       python->code_instructions);
	bool is_entry = (__u8)python_field(cursor, python->frame_mark) == python->entry_mark;

	cursor->frame = python_field(cursor, python->frame_previous);
	if (!is_entry || !python->entry_is_shim)
		python_push(out, code, python_fingerprint(python, tid, code, cursor), offset);
	if (is_entry) {
		python_push(out, python->entry_is_shim ? frame : cursor->cframe, 0, PYTHON_ENTRY);
		if (!python->entry_is_shim)
			cursor->cframe =
				user_word(record, cursor->cframe + python->cframe_previous);
	}
	return cursor->frame && !out->too_deep;
}

/* Looks at one interpreter, thread or frame. False once there are no more. */
WALK_INLINE bool python_step(const struct python_layout *python, const struct stack_record *record,
			     struct python_context *out)
{
	struct python_cursor *cursor = &out->cursor;

	if (cursor->frame)
		return python_take_frame(python, record, out);
	if (cursor->thread) {
		if (!python_try_thread(python, record, cursor->thread, cursor))
			cursor->thread = user_word(record, cursor->thread + python->thread_next);
		return true;
	}
	if (!cursor->interpreter)
		return false;
	cursor->thread = user_word(record, cursor->interpreter + python->interpreter_threads);
	cursor->interpreter = user_word(record, cursor->interpreter + python->interpreter_next);
	return true;
}

WALK_INLINE __u32 python_context_size(const struct python_context *context)
{
	return sizeof(*context) - sizeof(context->frames) +
	       context->count * sizeof(context->frames[0]);
}
