/* What each thread of a `-- COMMAND` depended on: who started it, and who ended its waits. */
#pragma once

#include "model/model.h"

struct dependency {
	uint32_t waker; /* the thread of the command that ended the wait, or 0 */
	/* It held nothing up: the thread was killed in it, or only timed out and waited again. */
	bool polling;
};

struct command_graph {
	const struct model *model;
	uint64_t start_ns, end_ns; /* from its release to its exit */
	uint32_t last_thread;      /* whose end is the command's */
	uint32_t *creators;        /* by thread; 0 for the first, and for those of no target */
	struct dependency *waits;  /* by event */
};

/* False, with nothing to free, unless the capture holds a command from its start to its exit. */
bool command_graph_init(struct command_graph *graph, const struct model *model);
void command_graph_deinit(struct command_graph *graph);

static inline bool is_command_thread(const struct capture *capture, uint32_t thread)
{
	return thread && capture->threads.items[thread].role == THREAD_TARGET;
}

static inline bool is_main_thread(const struct capture *capture, uint32_t thread)
{
	return capture->threads.items[thread].tid == capture_thread_process(capture, thread)->pid;
}
