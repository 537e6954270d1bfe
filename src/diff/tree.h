/* The call tree of a differential flame graph. */
#pragma once

#include "diff/diff.h"
#include "profile/tree.h"

/*
 * Names are stable ones. A stack weighs the larger of its two times, so that what went is as
 * easy to see as what came.
 */
struct diff_tree {
	struct profile_tree *tree;
	double *total_ns[SIDE_COUNT]; /* by node; BEFORE is scaled */
	bool *unclear, *more_work;    /* by node: as in a comparison */
	uint8_t *changes;             /* by node: enum change */
};

void diff_tree_init(struct diff_tree *tree, const struct diff *diff);
void diff_tree_deinit(struct diff_tree *tree);
