/* When a JVM's collector last ran: it moves objects, unloads classes and stops the threads. */
#pragma once

#include "runtime/jvm/hotspot_layout.h"

/* Zero-initialise it. */
struct collections {
	uint64_t looked_ns;
	uint64_t until_ns; /* from then to `looked_ns`, none began and none had stopped the world */
	uint32_t count;
	bool active;
};

/* Looks, unless the last look came after `time_ns`. Learns nothing of a process that has gone. */
void collections_update(struct collections *collections, const struct hotspot_layout *layout,
			pid_t tid, uint64_t time_ns);
