/* The running totals of each service: a table of bounded size, whose rows expire. */
#pragma once

#include "agent/common/exposition.h"
#include "agent/interval/service.h"
#include "agent/metrics/port.h"
#include "base/wait_kind.h"

/* The values of the label "reason": a kind of wait, or this. */
enum {
	SERIES_IDLE = KIND_COUNT,
	SERIES_REASON_COUNT,
};

#define OVERFLOW_NAME "[overflow]"

extern const bucket_bounds offcpu_bounds, runqueue_bounds;

struct series {
	char *key; /* as a service's */
	uint64_t seen_ns;
	/* Seconds: in nanoseconds, a thousand parked threads would fill 64 bits within a year. */
	double state_seconds[STATE_COUNT];
	double offcpu_seconds[SERIES_REASON_COUNT], task_seconds[SERIES_REASON_COUNT];
	double switches;
	struct distribution offcpu[SERIES_REASON_COUNT], runqueue;
	VEC(struct port *) ports;
};

/* Zero-initialise all but the limits. */
struct series_table {
	size_t max_services;
	uint64_t expire_ns;
	VEC(struct series *) rows; /* by key */
	struct series overflow;    /* for the services that find no room; it never expires */
	size_t overflowed;         /* how many did at the last call */
};

/*
 * Gives each service its row, or the overflow's, after dropping the rows that have expired. The
 * caller frees the array, which is indexed like services->all and holds until the next call.
 */
struct series **series_assign(struct series_table *table, const struct services *services,
			      uint64_t now_ns);
/* The row with this key, or else the overflow's. */
struct series *series_find(struct series_table *table, const char *key);
void series_write(const struct series_table *table, FILE *out);
void series_table_deinit(struct series_table *table);
