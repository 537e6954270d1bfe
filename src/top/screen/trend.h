/* Each row's p99 over the last intervals, as a strip in which to find the one to step back to. */
#pragma once

#include "top/common/lines.h"
#include "top/table/table.h"

enum {
	TREND_LENGTH = 512, /* intervals */
	TREND_ROWS = 32,    /* the first of each */
};

/* Zero-initialise it. */
struct trend {
	struct trend_interval {
		uint64_t number;
		struct trend_point {
			uint64_t key;
			float height_ns; /* p99; without requests, the time that is not idle */
			bool major, of_requests;
		} points[TREND_ROWS];
	} intervals[TREND_LENGTH];
};

void trend_add(struct trend *trend, uint64_t number, const struct top_table *table);
/* A cell for each interval from `first` to `last`. Returns the label of the tallest. */
struct short_text trend_print(glyphs *line, const struct trend *trend, uint64_t key, uint64_t first,
			      uint64_t last);
