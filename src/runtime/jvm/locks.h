/* Who holds the monitor, or the java.util.concurrent lock, that a Java thread waits for. */
#pragma once

#include "base/vec.h"
#include "runtime/jvm/objects.h"

struct java_thread {
	uint64_t address; /* of its JavaThread */
	uint64_t stack_top, stack_size, owner_id;
	uint32_t tid; /* as the process sees it */
};

/* Zero-initialise it, and set `layout`. */
struct java_locks {
	const struct hotspot_layout *layout;
	struct java_objects objects;
	VEC(struct java_thread) threads;
	uint64_t threads_until_ns;
};

void java_locks_deinit(struct java_locks *locks);
/* The waiter must still be asleep. It and the result are tids as the process sees them; or 0. */
uint32_t java_locks_holder(struct java_locks *locks, pid_t tid, uint32_t waiter, uint64_t time_ns);
