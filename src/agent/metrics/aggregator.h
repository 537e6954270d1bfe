/* Adds interval after interval to the services' series. */
#pragma once

#include "agent/metrics/series.h"
#include "model/view.h"

/* Zero-initialise all but the table's limits. */
struct meter {
	struct series_table table;
	struct map open_waits; /* by pid and tid: those that the last interval's end went through */
};

/* Returns what series_assign() does. A wait counts in a histogram once, when it has ended. */
struct series **meter_add(struct meter *meter, const struct view *view,
			  const struct services *services, uint64_t now_ns);
void meter_deinit(struct meter *meter);
