/* How long pthread locks are held, from the calls that take and release them. */
#pragma once

#include "probe/calls.h"

struct lock_holds {
	uint64_t address;
	uint32_t pid, size;
	uint64_t count, total_ns, max_ns;
};

/* Zero-initialise it. */
struct holds {
	VEC(struct lock_holds) locks;
	struct map by_address;
	struct map since_ns, depths; /* by thread and lock */
	uint64_t left_out;           /* calls, for want of room for another lock */
	uint32_t lost;               /* hits, as of the last call */
};

/* `end` is NULL for a call that has not returned. Returns its lock, or NULL. */
struct lock_holds *holds_take(struct holds *holds, const struct call *call, const struct hit *end);
void holds_deinit(struct holds *holds);
