/* Draws a call tree as an SVG flame graph with zoom and search. All text is given raw. */
#pragma once

#include "profile/tree.h"

enum {
	FLAME_DEFAULT_WIDTH = 1200,
	FLAME_MIN_WIDTH = 400,
};

/* How one frame looks. */
struct flame_look {
	const char *name; /* starts as the node's name, and `length` as its length */
	size_t length;
	uint32_t rgb;
	double idle_ns; /* the part of its time that the reader can hide */
	char *amount; /* NULL: the node's total and share. This and `more` are freed once drawn. */
	char *more;   /* further lines of the tooltip, already escaped as ESCAPE_TEXT, or NULL */
};

struct flame_legend_entry {
	const char *label;
	uint32_t rgb;
};

struct flame_graph {
	const struct profile_tree *tree;
	const char *title, *subtitle;
	const char *warning;    /* may be NULL, like the subtitle */
	const char *count_name; /* NULL: the weights are nanoseconds */
	const struct flame_legend_entry *legend;
	size_t legend_count;
	/* NULL, or by entry: a weight whose share follows the label, unless it is 0. */
	const double *legend_weights;
	double idle_ns;     /* the part of the whole that a browser hides at first */
	unsigned int width; /* 0: that of the window, or FLAME_DEFAULT_WIDTH where no script runs */
	bool inverted;      /* the root is at the top */
	bool embedded;      /* the element is part of an HTML page */
	void (*look)(const void *context, uint32_t node, struct flame_look *look);
	const void *context;
};

void flame_graph_write(const struct flame_graph *graph, FILE *out);
