/* How the stacks' rings and the scratch space are shared out among the CPUs. */
#pragma once

#include <sys/param.h>

#include "base/units.h"
#include "bpf/events.h"

struct ring_layout {
	uint32_t ring_count, cpus_per_ring, ring_size;
	uint32_t scratch_slots;
};

/* `total_size` is a power of two. The two limits lie above the CPUs' numbers. */
static inline struct ring_layout ring_layout_for(uint32_t total_size, uint32_t stack_size,
						 uint32_t present_limit, uint32_t possible_limit)
{
	/* Room for a burst of the largest records. */
	const uint64_t least_size = MAX(32 * (uint64_t)stack_size, 2 * MIB);
	uint32_t count = 1;

	while (2 * count <= MIN(present_limit, MAX_STACK_RINGS) &&
	       total_size / count >= 2 * least_size)
		count *= 2;
	return (struct ring_layout){
		.ring_count = count,
		.cpus_per_ring = howmany(present_limit, count),
		.ring_size = total_size / count,
		/* As many CPUs again may be plugged in. */
		.scratch_slots = 1 + SLOTS_PER_CPU * MIN(2 * present_limit, possible_limit),
	};
}
