/* An interval in which a port's p99 left its usual range. Times of day are Unix time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct spike {
	char comm[64], port[128]; /* as their labels */
	char replica[128];        /* the namespace and pod, or else the container; or "" */
	uint64_t p99_ns, usual_p99_ns;
	uint64_t start_unix_ns; /* of that interval */
	/* The intervals to keep: an instant of the first, and the start of the last. */
	uint64_t from_unix_ns, last_unix_ns;
	uint64_t usual_unix_ns; /* the start of an earlier interval that was as usual */
};

/* Whether it is an earlier spike again, now with an interval in which that went on. */
static inline bool spike_goes_on(const struct spike *spike)
{
	return spike->last_unix_ns > spike->start_unix_ns;
}
