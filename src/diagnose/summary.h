/* The totals of a view: each thread's time, idle time, losses and thresholds. */
#pragma once

#include "diagnose/view.h"

/* The states sum to wall_ns. They are the exact ledger, or within a range of time, estimates. */
struct time_split {
	uint64_t wall_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t idle_ns; /* a part of the blocked time */
};

struct loss_total {
	const char *cause, *cure;
	uint64_t events, lost_ns;
};

/* The highest that load made them for one process. */
struct raised_process {
	uint32_t process;
	uint64_t threshold_ns, cpu_period_ns;
};

struct summary {
	struct time_split *threads;     /* by thread id; zero unless the view selects it */
	uint64_t idle_ns[REASON_COUNT]; /* that no filter hides */
	uint64_t blocked_tasks_ns;      /* of tasks, in waits known to do harm */
	VEC(struct loss_total) losses;  /* by cause */
	uint64_t lost_events, lost_ns;
	uint64_t min_threshold_ns, max_threshold_ns; /* of any process */
	uint64_t common_threshold_ns;                /* the highest that held for them all */
	VEC(struct raised_process) raised; /* beyond that, or in period; the highest first */
};

void summary_init(struct summary *summary, const struct view *view);
void summary_deinit(struct summary *summary);

void time_split_add(struct time_split *sum, const struct time_split *part);
