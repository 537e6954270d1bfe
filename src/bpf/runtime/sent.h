/* Which functions' copies user space has had. One that is pushed out is only sent again. */
#pragma once

#include "bpf/scratch.h"

#define SENT_SETS 4096

static __u32 sent_tags[SENT_SETS][4];

static __always_inline bool was_sent(__u64 key)
{
	const __u32 *set = sent_tags[(key >> 40) % SENT_SETS], tag = key >> 8 | 1;

	return set[0] == tag || set[1] == tag || set[2] == tag || set[3] == tag;
}

static __always_inline void note_sent(__u64 key)
{
	__u32 *set = sent_tags[(key >> 40) % SENT_SETS];

	set[3] = set[2];
	set[2] = set[1];
	set[1] = set[0];
	set[0] = key >> 8 | 1;
}

/* User space can mostly read a function itself, so the stacks come first. */
static __always_inline bool has_room_for_copy(void)
{
	return bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) <= settings.ring_size / 4;
}
