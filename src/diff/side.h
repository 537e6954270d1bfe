/* One of the two captures of a diff, diagnosed. */
#pragma once

#include "diagnose/findings.h"
#include "diagnose/requests/services.h"
#include "diff/coverage.h"
#include "diff/noise.h"

struct diff_side {
	const struct view *view;
	struct findings *findings;
	uint64_t length_ns; /* of the time that the options keep */
	struct coverage coverage;
	bool gaps[GAP_COUNT];    /* what it did not measure of the other side's findings */
	struct traffic *traffic; /* NULL if it timed no requests */
};
