/* Adds the current thread's virtual thread to a record. */
#pragma once

#include "bpf/runtime/inside.h"
#include "bpf/runtime/jvm_walk.h"

__noinline int add_jvm_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;

	__u64 id =
		jvm_virtual_thread(&layout_in(index)->jvm, jvm_own_word, 0, record->thread_pointer);

	*(struct jvm_context *)record_tail(record) = (struct jvm_context){ id };
	record->runtime_size = sizeof(struct jvm_context);
	return 0;
}
