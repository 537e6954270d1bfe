/*
 * The parts of a long capture's time that are read in full, since chains and request ledgers need
 * all that happened around a wait. They are one slice out of each period, at a place drawn by
 * chance, and the spans of some rows that the slices would miss.
 */
#pragma once

#include "base/vec.h"
#include "capture/capture.h"

enum {
	MAX_PERIODS = 256,
	/* What a row takes in a report, in events. Most of a request's is in its ledger. */
	EVENT_COST = 1,
	REQUEST_COST = 8,
};

struct wanted_span {
	struct time_span span;
	double worth;
};

struct detail {
	struct time_span range; /* all of it lies in here */
	uint64_t stride;        /* a period is so many slices long */
	uint64_t slice_ns;
	uint64_t slice_ends_ns[MAX_PERIODS]; /* of the requests that start in each slice */
	uint64_t bin_ns;
	size_t bin_count;
	uint32_t *costs; /* by bin: of the rows that start there */
	bool *chosen;    /* by bin */
	uint32_t *chosen_before;
	VEC(struct wanted_span) wanted;
};

/* `request_ns` is how long the requests take that most of the time is in. */
void detail_init(struct detail *detail, struct time_span range, uint64_t stride,
		 uint64_t request_ns);
void detail_deinit(struct detail *detail);

static inline bool span_holds(struct time_span span, uint64_t time_ns)
{
	return span.from_ns <= time_ns && time_ns < span.to_ns;
}

/* For an instant within the range. */
size_t detail_period(const struct detail *detail, uint64_t time_ns);
bool detail_in_slice(const struct detail *detail, uint64_t time_ns);

/* Every row is counted, and any span may be asked for, before detail_choose(). */
void detail_count(struct detail *detail, struct time_span row, unsigned int cost);
void detail_want(struct detail *detail, struct time_span span, double worth);
/* Takes the spans that were asked for since the last call, the worthiest first, within `cost`. */
void detail_choose(struct detail *detail, uint64_t cost);

/* After detail_choose(). */
bool detail_touches(const struct detail *detail, struct time_span span);
bool detail_covers(const struct detail *detail, struct time_span span);
/* Tells the capture which times are in full. */
void detail_publish(const struct detail *detail, struct capture *capture);

/*
 * Rows that begin before a part and reach into it are as many as wait at once, which has no bound.
 * So they have an allowance, which is given out evenly as their table is read.
 */
struct allowance {
	uint64_t rows, table_rows, spent;
};

bool allowance_take(struct allowance *allowance, uint32_t id);
/* Whether the row with that id is needed to show some part in full. */
bool detail_needs(const struct detail *detail, struct time_span row, uint32_t id,
		  struct allowance *allowance);
