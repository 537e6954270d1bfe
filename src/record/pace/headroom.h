/* Whether the target's CPUs have time to spare. Where they have none, recording takes its time. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "host/cpu_times.h"

/* Zero-initialise it. */
struct headroom {
	cpu_set_t used;    /* the caller adds each CPU that it sees the target on */
	int used_count;    /* at the last look that found any */
	cpu_times before;  /* at the last look */
	double busy_share; /* of late */
	bool busy;
};

/* Updates `busy`, and empties `used`. For some ten calls a second. */
void headroom_look(struct headroom *headroom);
void headroom_deinit(struct headroom *headroom);
