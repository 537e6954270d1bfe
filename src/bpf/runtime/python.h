/* Adds the current thread's Python frames to a record. */
#pragma once

#include "bpf/runtime/inside.h"
#include "bpf/runtime/python_walk.h"

#define PYTHON_HINTS 1024

/* The PyThreadState that each thread had last time, which spares a search among them all. */
static struct python_hint {
	__u64 key, state;
} python_hints[PYTHON_HINTS];

/* These functions are global so that the verifier goes through each once, and not at each call. */
__noinline int take_python_step(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	return record &&
	       python_step(&layout_in(index)->python, record, (void *)record_tail(record));
}

__noinline int take_python_steps(__u32 slot, __u32 index)
{
	for (int i = 0; i < PYTHON_STEPS_ROOT; i++)
		if (!take_python_step(slot, index))
			return false;
	return true;
}

__noinline int add_python_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;

	struct python_context *context = (void *)record_tail(record);
	struct python_hint *hint = &python_hints[record->header.thread.tid % PYTHON_HINTS];
	__u64 key = record->header.thread.key;

	python_begin(&layout_in(index)->python, record, hint->key == key ? hint->state : 0,
		     context);
	for (int i = 0; i < PYTHON_STEPS_ROOT && take_python_steps(slot, index); i++)
		continue;
	*hint = (struct python_hint){ key, context->cursor.found };
	record->runtime_size = python_context_size(context);
	return 0;
}
