/* Finds a thread's states in CPython, and follows their frames. */
#pragma once

#include "bpf/runtime/walk.h"

/* Threads and frames together, as a square, for a loop that the verifier gets through quickly. */
#define PYTHON_STEPS_ROOT 36

/* What has not moved from 3.8 to 3.15. */
enum {
	PYTHON_THREAD_NEXT = 8,
	PYTHON_THREAD_INTERPRETER = 16,
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_BODY = 16, /* the first field, which in a str or a bytes is its length */
	PYTHON_STRING_HASH = 24,
	PYTHON_STRING_STATE = 32,
	PYTHON_BYTES_DATA = 32,
	PYTHON_CODE_IS_COROUTINE = 0x80,
	PYTHON_REFERENCE_TAG = 7, /* from 3.14, these bits of a frame's reference are no address */
};

/* Where the object would start with the usual header. */
WALK_INLINE __u64 object_start(const struct python_layout *python, __u64 object)
{
	return object + python->header_extra;
}

/* Before 3.13, another thread may run on the state that a sub-interpreter's maker left. */
WALK_INLINE bool python_is_own_state(const struct python_layout *python,
				     const struct stack_record *record, __u64 state,
				     const struct python_cursor *cursor)
{
	/* The main interpreter is the last. */
	if (cursor->interpreter && python->thread_cframe)
		return user_word(record, state + python->thread_cframe) - record->stack_address <
		       record->stack_size;
	/* pthread_self() is the thread pointer, or on arm64 a little below it. */
	return record->thread_pointer - user_word(record, state + python->thread_id) < 4096;
}

/* Sets the cursor on the innermost frame, if `state` is this thread's and runs Python code. */
WALK_INLINE void python_try_thread(const struct python_layout *python,
				   const struct stack_record *record, __u64 state,
				   struct python_cursor *cursor)
{
	if (!python_is_own_state(python, record, state, cursor))
		return;
	if (python->thread_frame) {
		cursor->frame = user_word(record, state + python->thread_frame);
	} else {
		cursor->cframe = user_word(record, state + python->thread_cframe);
		cursor->frame = user_word(record, cursor->cframe + python->cframe_frame);
	}
	if (cursor->frame && !cursor->found)
		cursor->found = state;
	if (cursor->frame && !cursor->several)
		cursor->thread = 0;
}

/* `hint` is the thread's state from an earlier walk, or 0. */
WALK_INLINE void python_begin(const struct python_layout *python, const struct stack_record *record,
			      __u64 hint, struct python_context *out)
{
	struct python_cursor *cursor = &out->cursor;
	__u64 first = user_word(record, python->interpreters);

	cursor->interpreter = cursor->thread = cursor->found = cursor->frame = 0;
	cursor->several = !!user_word(record, first + python->interpreter_next);
	out->coroutine = out->count = out->unreadable = out->too_deep = 0;
	if (hint && !cursor->several)
		python_try_thread(python, record, hint, cursor);
	if (!cursor->frame)
		cursor->interpreter = first;
}

WALK_INLINE void python_end(const struct python_layout *python, const struct stack_record *record,
			    struct python_context *out)
{
	out->gil = python->gil;
	if (out->cursor.several && out->cursor.found && python->interpreter_gil)
		out->gil = user_word(
			record, user_word(record, out->cursor.found + PYTHON_THREAD_INTERPRETER) +
					python->interpreter_gil);

	__u64 holder = user_word(record, out->gil + python->gil_holder);

	out->gil_holder = user_word(
		record, python->thread_tid ? holder + python->thread_tid
					   : user_word(record, holder + python->thread_id) +
						     python->pthread_tid);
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

/* After python_fingerprint(). */
WALK_INLINE __u64 python_code_field(const struct python_cursor *cursor, __u32 offset)
{
	return python_field(cursor, offset - PYTHON_OBJECT_BODY);
}

/*
 * Addresses alone would not do: a new function may get those of a freed one, for all its parts. A
 * read costs much the same whatever its size, so a frame or a code object gets just one.
 */
WALK_INLINE __u32 python_fingerprint(const struct python_layout *python, __u32 tid, __u64 code,
				     struct python_cursor *cursor)
{
	__u64 hash;

	read_user(tid, cursor->words, sizeof(cursor->words),
		  object_start(python, code) + PYTHON_OBJECT_BODY);
	read_user(tid, &hash, sizeof(hash),
		  object_start(python, python_code_field(cursor, python->code_short_name)) +
			  PYTHON_STRING_HASH);
	return hash + (python_code_field(cursor, python->code_name) >> 4) * 0x9e3779b1 +
	       (python_code_field(cursor, python->code_file) >> 4) * 0x85ebca6b +
	       python_code_field(cursor, python->code_first_line);
}

/* With the frame in the cursor's words. */
WALK_INLINE __s32 python_instruction_offset(const struct python_layout *python, __u32 tid,
					    __u64 code, const struct python_cursor *cursor)
{
	__u64 instruction = python_field(cursor, python->frame_instruction);
	__u64 copy = python->frame_copy ? (__u32)python_field(cursor, python->frame_copy) : 0;
	__u64 first = code + python->code_instructions;

	if (python->instruction_size)
		return (__s32)(instruction * python->instruction_size);
	/* The array of copies starts with its length. */
	if (copy) {
		read_user(tid, &first, sizeof(first), code + python->code_copies);
		read_user(tid, &first, sizeof(first), first + 8 + 8 * copy);
	}
	return (__s32)(instruction - first);
}

WALK_INLINE bool python_read_frame(const struct python_layout *python, __u32 tid, __u64 frame,
				   struct python_cursor *cursor)
{
	return read_user(tid, cursor->words, python->frame_size & (sizeof(cursor->words) - 1),
			 frame);
}

WALK_INLINE bool python_take_frame(const struct python_layout *python,
				   const struct stack_record *record, struct python_context *out)
{
	struct python_cursor *cursor = &out->cursor;
	__u32 tid = record->header.thread.tid;
	__u64 frame = cursor->frame;

	if (!python_read_frame(python, tid, frame, cursor)) {
		out->unreadable = true;
		return false;
	}

	bool is_entry = python->frame_mark &&
			(__u8)python_field(cursor, python->frame_mark) == python->entry_mark;

	cursor->frame = python_field(cursor, python->frame_previous);
	if (is_entry && python->entry_style == PYTHON_ENTERS_BY_SHIM) {
		python_push(out, frame, 0, PYTHON_ENTRY);
		return !out->too_deep;
	}
	cursor->code = python_field(cursor, python->frame_code) & ~(__u64)PYTHON_REFERENCE_TAG;
	cursor->globals = python_field(cursor, python->frame_globals);

	__s32 offset = python_instruction_offset(python, tid, cursor->code, cursor);

	cursor->fingerprint = python_fingerprint(python, tid, cursor->code, cursor);
	python_push(out, cursor->code, cursor->fingerprint, offset);
	if (python_code_field(cursor, python->code_flags) & PYTHON_CODE_IS_COROUTINE)
		out->coroutine = frame;
	if (is_entry) {
		python_push(out, cursor->cframe, 0, PYTHON_ENTRY);
		cursor->cframe = user_word(record, cursor->cframe + python->cframe_previous);
	}
	return !out->too_deep;
}

/* Looks at one interpreter, thread or frame. False once there are no more. */
WALK_INLINE bool python_step(const struct python_layout *python, const struct stack_record *record,
			     struct python_context *out)
{
	struct python_cursor *cursor = &out->cursor;
	__u64 state = cursor->thread;

	cursor->code = 0;
	if (cursor->frame)
		return python_take_frame(python, record, out);
	if (state) {
		cursor->thread = user_word(record, state + PYTHON_THREAD_NEXT);
		python_try_thread(python, record, state, cursor);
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

/* Where a str has its characters. The width is 0 for one that is not laid out as names are. */
struct python_characters {
	__u64 address, length, width;
};

WALK_INLINE struct python_characters python_find_characters(const struct python_layout *python,
							    __u32 tid, __u64 string)
{
	const __u64 is_compact = 1 << 5, is_ascii = 1 << 6;
	__u64 start = object_start(python, string), fields[3];

	read_user(tid, fields, sizeof(fields), start + PYTHON_OBJECT_BODY);

	__u64 state = fields[(PYTHON_STRING_STATE - PYTHON_OBJECT_BODY) / 8] >>
		      python->string_state_shift;

	return (struct python_characters){
		.address = start + (state & is_ascii ? python->ascii_size : python->compact_size),
		.length = fields[0],
		.width = state & is_compact ? state >> 2 & 7 : 0,
	};
}
