/* What lies behind a row, in the words of the text report. The caller frees the lines. */
#pragma once

#include "top/common/lines.h"
#include "top/table/table.h"

/* Its first cause, explained, and the next few in a line each. */
line_list details_preview(const struct top_table *table, const struct row *row);
/* For each of its sockets, where the average request's time and the tail's went. */
line_list details_requests(const struct top_table *table, const struct row *row);
/* Its ranked findings with their chains, and its threads. */
line_list details_findings(const struct top_table *table, const struct row *row);
/* Its time as a tree of calls. */
line_list details_stacks(const struct top_table *table, const struct row *row);
