/* A change to the code of a process. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "host/maps.h"

enum map_event_kind {
	MAP_EVENT_MMAP,
	MAP_EVENT_CHANGED, /* in its place, without perf events: at most the addresses are known */
	MAP_EVENT_EXEC,
	MAP_EVENT_FORK, /* a new process, never a thread */
	MAP_EVENT_EXIT, /* of the leader, which other threads may outlive */
	MAP_EVENT_LOST, /* any process may have changed */
};

struct map_event {
	enum map_event_kind kind;
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	uint64_t order;   /* breaks ties of time */
	pid_t pid, tid;   /* in our PID namespace; processes outside it are left out */
	pid_t parent;     /* FORK */
	uint64_t lost;    /* LOST */
	struct map_region region;
};
