/* Reads anyone's folded stacks: "root;...;leaf COUNT" or "... BEFORE AFTER" on each line. */
#pragma once

#include "profile/tree.h"

enum {
	FOLDED_MAX_LINE_BYTES = 4 * 1024 * 1024,
	FOLDED_MAX_DEPTH = 8192,
};

struct folded_options {
	bool reverse;        /* merge from the leaves */
	bool skip_bad_lines; /* those without a count; the limits hold regardless */
	unsigned int counts; /* on a line: 1, 2, or 0 for two if every line has two */
};

struct folded_change {
	double before, after;
};

typedef VEC(struct folded_change) folded_changes;

/* Zero-initialise it. */
struct folded {
	/* Summed, with a total above zero. Of two counts, a stack weighs the larger. */
	struct profile_tree *tree;
	folded_changes
		changes; /* the totals of each node; empty unless the lines have two counts */
	size_t skipped_lines, first_skipped_line;
	size_t paired_lines, single_lines, first_single_line; /* by the numbers that end them */
};

/* "-" is standard input. */
struct error *folded_read(const char *path, const struct folded_options *options,
			  struct folded *out);
void folded_deinit(struct folded *folded);
