/* The percentiles of two captures' requests, each with the range that chance leaves it. */
#pragma once

#include "diff/per_request.h"

struct comparison diff_compare_percentile(const struct request_side sides[SIDE_COUNT],
					  const struct noise_model *noise, unsigned int permille);
