/* The table as lines, for the screen and for --plain alike. Each function appends to `line`. */
#pragma once

#include "top/common/lines.h"
#include "top/table/table.h"

struct columns {
	size_t name_width, bar_width;
};

/* For a terminal that is `width` wide. */
struct columns columns_within(size_t width);
/* With room for the longest name. */
struct columns columns_for(const struct top_table *table);
size_t columns_bar_start(struct columns columns);

/* "03:10:22, 1.0 s of all processes": when it ended, and how long it was. */
void print_period(glyphs *line, const struct top_table *table);
void print_bar_legend(glyphs *line);
void print_column_names(glyphs *line, const struct top_table *table, struct columns columns);
void print_row(glyphs *line, const struct top_table *table, const struct row *row,
	       struct columns columns);
/* Its name and address, then its pid, container and unit; none of them cut. */
void print_identity(glyphs *line, const struct top_table *table, const struct row *row);
void print_first_cause(glyphs *line, const struct top_table *table, const struct row *row);
