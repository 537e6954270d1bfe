/* The causes of two sets of requests, paired and compared in time a request. */
#pragma once

#include "diff/names.h"
#include "diff/per_request.h"

struct diff_cause {
	struct comparison time;
	const struct cause *heaviest[SIDE_COUNT]; /* NULL on a side that has none */
	struct request_series series[SIDE_COUNT];
};

typedef VEC(struct diff_cause) diff_causes;

/* Gives each its `ns` and its series, but no verdict. */
diff_causes diff_causes_pair(const struct request_side sides[SIDE_COUNT],
			     const struct same_builds *builds);

/* The side whose cause describes the pair: the one where it is larger. */
static inline enum side diff_cause_side(const struct diff_cause *cause)
{
	return cause->heaviest[AFTER] && comparison_delta_ns(&cause->time) >= 0 ? AFTER : BEFORE;
}
