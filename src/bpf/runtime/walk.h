/*
 * What each NAME_walk.h builds on. The BPF programs walk as they make a record, and user space does
 * for a thread that sleeps on.
 */
#pragma once

#include <stdbool.h>

#include "bpf/events.h"

#define WALK_INLINE static inline __attribute__((always_inline))

/* From bpf/runtime/inside.h or runtime/outside.h. It leaves zeros where it fails. */
WALK_INLINE bool read_user(__u32 tid, void *out, __u32 size, __u64 address);

WALK_INLINE __u64 user_word(const struct stack_record *record, __u64 address)
{
	__u64 word;

	read_user(record->header.thread.tid, &word, sizeof(word), address);
	return word;
}
