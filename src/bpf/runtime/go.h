/* Adds the current thread's goroutine to a record. */
#pragma once

#include "bpf/runtime/go_walk.h"
#include "bpf/runtime/inside.h"

/* Also narrows the stack that is to be copied, and returns whether it did. */
__noinline int add_go_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return false;

	__u64 left = go_read_context(&layout_in(index)->go, record, (void *)record_tail(record));
	__u64 size = record->regs[ARCH_REG_SP] + left - record->stack_address;

	record->runtime_size = sizeof(struct go_context);
	if (!left)
		return false;
	record->stack_size = size < settings.stack_size ? size : settings.stack_size;
	return true;
}
