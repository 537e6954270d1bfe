/* The percentiles of two captures' requests, each with the range that chance leaves it. */
#pragma once

#include "diff/diff.h"

/* Fills diff->percentiles from the requests of both sides. */
void diff_compare_percentiles(struct diff *diff);
