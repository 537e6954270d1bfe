/* Learns a port's usual p99 from its latest intervals, and tells when one has left that range. */
#pragma once

#include "agent/common/spike.h"
#include "model/latencies.h"

enum {
	USUAL_HISTORY = 60
};

/* Zero-initialise it. */
struct usual_range {
	struct past_interval {
		uint64_t p99_ns, start_unix_ns;
	} past[USUAL_HISTORY]; /* oldest first */
	size_t count;
	uint64_t median_ns, limit_ns; /* of p99; 0 while too little is known */

	uint64_t left_unix_ns; /* since when p99 is above the limit, or 0 */
	struct spike reported; /* the last since then */
	uint64_t reported_age; /* in intervals */
	uint64_t calm;         /* how many intervals have been within it again */
	uint64_t debt;         /* in intervals, for the spikes of late */
};

/*
 * Call it for every interval, with `spike`'s from_unix_ns and start_unix_ns filled in. If this one
 * is worth keeping, it sets all of the times and returns true.
 */
bool usual_range_add(struct usual_range *range, const struct latencies *latencies,
		     struct spike *spike);
