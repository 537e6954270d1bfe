/* Makes the rows: groups the processes, diagnoses each group, and ranks them. */
#pragma once

#include "top/table/rows.h"

const char *grouping_name(enum grouping grouping);

/* Takes a share of the chunk. */
struct error *table_create(struct chunk *chunk, enum grouping grouping, struct top_table **out);
void table_destroy(struct top_table *table);
DEFINE_CLEANUP(struct top_table *, table_destroy)

/* Even of a row that has none in it. Free them with diagnosis_destroy(). */
_never_null_ struct findings *row_diagnose(const struct top_table *table, const struct row *row,
					   uint32_t listener);
