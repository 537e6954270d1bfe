/* Adds the current thread's Python frames to a record. */
#pragma once

#include "bpf/runtime/inside.h"
#include "bpf/runtime/python_walk.h"
#include "bpf/runtime/sent.h"

#define PYTHON_HINTS 1024

/* The PyThreadState that each thread had last time, which spares a search among them all. */
static struct python_hint {
	__u64 key, state;
} python_hints[PYTHON_HINTS];

struct python_code_record {
	struct record_header header;
	struct python_code_copy copy;
};

static __always_inline void copy_python_text(const struct python_layout *python, __u64 string,
					     struct python_text *out)
{
	struct python_characters text = python_find_characters(python, 0, string);
	__u64 size = text.length * text.width;

	out->length = text.length;
	out->width = 0;
	barrier_var(size);
	if (size <= PYTHON_TEXT_BYTES && read_user(0, out->characters, size, text.address))
		out->width = text.width;
}

/* Of the code object that the cursor has just read. Returns whether the ring had room. */
__noinline int send_python_code(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record || !has_room_for_copy())
		return false;

	const struct python_layout *python = &layout_in(index)->python;
	const struct python_cursor *cursor = (void *)record_tail(record);
	struct python_code_record *sent = bpf_ringbuf_reserve(&stack_ring, sizeof(*sent), 0);

	if (!sent)
		return false;

	struct python_code_copy *copy = &sent->copy;
	__u64 table = object_start(python, python_code_field(cursor, python->code_lines));
	__u64 size = user_word(record, table + PYTHON_OBJECT_BODY);

	sent->header = record->header;
	sent->header.type = RECORD_RUNTIME;
	sent->header.size = sizeof(*sent);
	copy->code = cursor->code;
	copy->globals = cursor->globals;
	copy->fingerprint = cursor->fingerprint;
	copy->first_line = python_code_field(cursor, python->code_first_line);
	copy_python_text(python, python_code_field(cursor, python->code_name), &copy->name);
	copy_python_text(python, python_code_field(cursor, python->code_file), &copy->file);
	copy->table_size = copy->table_is_whole = 0;

	__u64 taken = size < PYTHON_TABLE_BYTES ? size : PYTHON_TABLE_BYTES;

	barrier_var(taken);
	if (taken <= PYTHON_TABLE_BYTES &&
	    read_user(0, copy->table, taken, table + PYTHON_BYTES_DATA)) {
		copy->table_size = taken;
		copy->table_is_whole = taken == size;
	}
	bpf_ringbuf_submit(sent, BPF_RB_NO_WAKEUP);
	return true;
}

/* Inline, as calls may nest only eight deep. */
static __always_inline void send_python_code_once(__u32 slot, __u32 index, __u64 key)
{
	if (!was_sent(key) && send_python_code(slot, index))
		note_sent(key);
}

/* These functions are global so that the verifier goes through each once, and not at each call. */
__noinline int take_python_step(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return false;

	struct python_context *context = (void *)record_tail(record);

	if (!python_step(&layout_in(index)->python, record, context))
		return false;
	if (context->cursor.code)
		send_python_code_once(
			slot, index,
			runtime_key(context->cursor.code ^ (__u64)context->cursor.fingerprint << 32,
				    record->header.thread.process_key));
	return true;
}

__noinline int take_python_steps(__u32 slot, __u32 index)
{
	for (int i = 0; i < PYTHON_STEPS_ROOT; i++)
		if (!take_python_step(slot, index))
			return false;
	return true;
}

__noinline int end_python_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;

	struct python_context *context = (void *)record_tail(record);

	python_end(&layout_in(index)->python, record, context);
	python_hints[record->header.thread.tid % PYTHON_HINTS] =
		(struct python_hint){ record->header.thread.key, context->cursor.found };
	record->runtime_size = python_context_size(context);
	return 0;
}

__noinline int add_python_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;

	const struct python_hint *hint = &python_hints[record->header.thread.tid % PYTHON_HINTS];

	python_begin(&layout_in(index)->python, record,
		     hint->key == record->header.thread.key ? hint->state : 0,
		     (void *)record_tail(record));
	for (int i = 0; i < PYTHON_STEPS_ROOT && take_python_steps(slot, index); i++)
		continue;
	return end_python_context(slot, index);
}
