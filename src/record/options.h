/* What a recording is to be like. */
#pragma once

#include "trace/target.h"

/* A zero asks for the default. */
struct recorder_options {
	const struct target *target;
	uint64_t threshold_ns;
	uint64_t stack_size, ring_size;
	uint64_t max_rate; /* waits and on-CPU samples a second, for all processes together */
	uint64_t frequency_hz;
	const char *resume_hook;
	const char *request; /* what to time, as probe/spec.h reads it; only in a single window */
	bool literals;       /* keep those of queries */
	bool lock_holds;     /* time the holding of pthread locks, in place of requests */
	bool routes;         /* group the HTTP/1 requests on sockets by method and path */
	bool always_dense;   /* sample no less on busy CPUs; a threshold or a rate implies it */
	bool no_cpu_samples;
	bool no_waits; /* only ledgers and on-CPU samples */
	bool no_wakers;
	bool no_tasks;
	bool no_sockets; /* do not look for requests and calls there */
	bool no_follow;
	bool all_waker_stacks; /* even of those outside the target that no_follow leaves alone */
	bool no_source_lines;
	bool lines_only_for_requests; /* none in a window that has no requests to explain */
	bool continuous;              /* windows will follow the first */
	bool unattended; /* nobody waits for a poll, so it may sleep longer while little happens */
	bool loads_all;  /* the kernel gets every program at the start, needed or not */
};
