/* What `top` shows of a stretch of time: one row for each group of processes, the worst first. */
#pragma once

#include "agent/interval/interval.h"
#include "diagnose/summary.h"

enum grouping {
	BY_SERVICE,   /* as the agent's, but servers of one name are told apart by their sockets */
	BY_CONTAINER, /* or else by unit, or else by name */
	BY_PROCESS,
	GROUPING_COUNT,
};

/* Text is raw. */
struct row {
	uint64_t key; /* equal for the same group in another table */
	const char *name;
	const struct service *service; /* of its first process */
	uint32_t pid, process_count;
	VEC(uint32_t) threads;
	VEC(uint32_t) listeners; /* ids in capture->services: those with traffic, busiest first */
	uint32_t address;        /* likewise: the one that it is known by, or 0 */

	struct time_split time; /* of its threads */
	uint64_t work_ns;       /* the weight of its events that are not idle */
	enum reason idle_reason;
	uint64_t requests, p50_ns, p99_ns; /* of the answered ones */
	uint64_t stuck;                    /* requests that are open, and far later than those */

	struct findings *findings;   /* NULL if it hardly did anything */
	const struct finding *first; /* NULL if it is idle */
	/* A wait that may hold the stuck requests, if no major cause is known to; or NULL. */
	const struct finding *suspect;
	const char *sleeper; /* or else the function of a sleep that may; or NULL */
	uint64_t harm_ns;    /* the first's time: in a request, if it has requests */
	const char *culprit; /* the name of another row, if the first cause lies there */
};

struct top_table {
	struct interval *interval;
	struct summary summary;
	enum grouping grouping;
	VEC(struct row) rows;
	struct arena text;
};

static inline const struct capture *table_capture(const struct top_table *table)
{
	return table->interval->view->capture;
}

static inline bool row_is_major(const struct row *row)
{
	return row->first && row->first->severity >= SEVERITY_MAJOR;
}

/* The requests that rank its findings, or NULL. */
static inline const struct service_report *row_report(const struct row *row)
{
	return row->findings && row->findings->requests ? &row->findings->requests->report : NULL;
}

static inline bool row_is_idle(const struct row *row)
{
	return !row->first && !row->listeners.count;
}
