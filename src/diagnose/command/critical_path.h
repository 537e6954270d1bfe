/* The critical path of a `-- COMMAND`: every instant from its start to its exit has one cause. */
#pragma once

#include "diagnose/command/graph.h"

/* Time on a CPU that no sample of its program speaks for. */
struct unsampled_time {
	uint64_t ns;
	uint32_t thread;
};

/* event_ns and `unsampled` sum to the elapsed time. */
struct critical_path {
	struct command_graph graph;
	uint64_t *event_ns; /* by event */
	VEC(struct unsampled_time) unsampled;
	uint64_t task_ns; /* the part of event_ns in waits of tasks, which the graph knows nothing
			     of */
};

/*
 * NULL unless the target is a command whose exit marks the end of its work: so not for a server
 * with requests from outside, nor for one that runs for a set time, nor where a runtime's scheduler
 * hides what was waited for.
 */
struct critical_path *critical_path_create(const struct model *model);
void critical_path_destroy(struct critical_path *path);
DEFINE_CLEANUP(struct critical_path *, critical_path_destroy)

static inline uint64_t critical_path_ns(const struct critical_path *path)
{
	return path->graph.end_ns - path->graph.start_ns;
}
