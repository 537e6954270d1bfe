/* Adds interval after interval to the services' series. */
#pragma once

#include "agent/metrics/series.h"
#include "diagnose/view.h"

/* Zero-initialise all but the table's limits. */
struct aggregator {
	struct series_table table;
	struct map open_waits; /* by pid and tid: those that the last interval's end went through */
};

/* Returns what series_assign() does. A wait counts in a histogram once, when it has ended. */
struct series **aggregator_add(struct aggregator *aggregator, const struct view *view,
			       const struct services *services, uint64_t now_ns);
void aggregator_deinit(struct aggregator *aggregator);
