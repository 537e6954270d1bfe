/* The parts that follow a struct stack_record. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/events.h"

static inline size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static inline const uint64_t *record_kernel_stack(const struct stack_record *record)
{
	return (const uint64_t *)(record + 1);
}

static inline const char *record_path(const struct stack_record *record)
{
	return (const char *)(record + 1) + padded(record->kernel_size);
}

static inline const char *record_cgroup(const struct stack_record *record)
{
	return record_path(record) + padded(record->path_size);
}

/* Neither this nor the user stack is in a record from the iterator. */
static inline const void *record_runtime_context(const struct stack_record *record)
{
	return record_cgroup(record) + padded(record->cgroup_size);
}

static inline const uint8_t *record_user_stack(const struct stack_record *record)
{
	return (const uint8_t *)record_runtime_context(record) + padded(record->runtime_size);
}

/* The system call in progress, as host/call_numbers.h numbers it, or -1. */
static inline int record_syscall(const struct stack_record *record)
{
	bool known = record->flags & STACK_HAS_REGS;

	return known && ARCH_SYSCALL(record->regs) >= 0 ? ARCH_SYSCALL(record->regs) : -1;
}
