/* Histograms in BCC's layout, or as JSON. */
#pragma once

#include "bcc/tool.h"

struct histogram_style {
	uint64_t unit_ns;    /* 1, NS_PER_US or NS_PER_MS; 0 for a linear histogram of counts */
	const char *title;   /* of the first column; NULL gives the unit's name */
	const char *section; /* "pid" heads each histogram with "pid = ID NAME"; NULL if only one */
	bool section_by_name; /* "hardirq = NAME" */
	bool with_average;    /* a last line of "avg = ..., total: ..., count: ..." */
};

/* One report's histograms. */
struct histogram_report {
	const struct tool *tool;
	const struct histogram_style *style;
	json_t *all;
};

/* Starts with tool_begin_report(). */
struct histogram_report histograms_begin(const struct tool *tool,
					 const struct histogram_style *style);
/* `name` is raw, and may be empty. Leaves out a histogram that counted nothing. */
void histograms_add(struct histogram_report *report, uint64_t id, const char *name,
		    const struct histogram *histogram);
void histograms_end(struct histogram_report *report);
/* All three, for tallies of struct histogram: a section has the tally's id and comm. */
void histograms_print(const struct tool *tool, const struct histogram_style *style,
		      const struct tallies *tallies);

/* Only the titles and the bars. */
void histogram_write(FILE *out, const struct histogram *histogram,
		     const struct histogram_style *style);
/* "nsecs", "usecs" or "msecs". */
const char *histogram_unit_name(uint64_t unit_ns);
uint64_t histogram_count(const struct histogram *histogram);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The highest value of the log2 slot that holds this share, from 0 to 1, of the count. */
uint64_t histogram_quantile_bound(const struct histogram *histogram, double share);
