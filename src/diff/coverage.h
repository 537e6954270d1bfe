/* What a capture could have seen. Where it could not, its silence is no zero. */
#pragma once

#include "diagnose/view.h"

enum gap {
	GAP_NONE,
	GAP_ALL_THREADS, /* it has none, or --thread keeps none */
	GAP_THREADS,     /* it was limited to some others */
	GAP_CPU_SAMPLES,
	GAP_TASKS,
	GAP_COUNT,
};

struct coverage {
	bool has_threads, has_cpu_samples, has_tasks;
	bool is_whole_run;  /* of a command, from its start to its exit */
	bool *lacks_thread; /* by the other capture's thread id */
};

void coverage_init(struct coverage *coverage, const struct view *view, const struct view *other);
void coverage_deinit(struct coverage *coverage);

/* Why this capture could not have seen an event like this one of the other capture. */
enum gap coverage_gap(const struct coverage *coverage, const struct capture_event *event);
