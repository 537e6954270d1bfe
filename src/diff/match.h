/* Decides which findings of two captures are the same. Only diff.c needs this. */
#pragma once

#include "diff/names.h"
#include "diff/side.h"

/*
 * Numbers the findings of BEFORE and then those of AFTER from 0, and returns for each the lowest
 * number among those that are the same as it. The caller frees the result.
 */
uint32_t *diff_match(const struct diff_side sides[SIDE_COUNT], const struct same_builds *builds);
