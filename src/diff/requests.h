/* The percentiles of two captures' requests, each with the range that chance leaves it. */
#pragma once

#include "diff/side.h"

struct comparison diff_compare_percentile(const struct diff_side sides[SIDE_COUNT],
					  const struct noise_model *noise, unsigned int permille);
