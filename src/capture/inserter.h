/* Puts rows into one table of a database. Those of a timed table go in batches. */
#pragma once

#include "base/vec.h"
#include "capture/schema.h"

struct inserter {
	sqlite3 *db;
	enum capture_table table;
	sqlite3_stmt *single, *batch;
	/* What waits for a batch to fill. */
	VEC(uint32_t) ids;
	VEC(char) rows;
};

/* These return false on a failure, which `db` then describes. */
bool inserter_init(struct inserter *inserter, sqlite3 *db, enum capture_table table);
bool inserter_put(struct inserter *inserter, uint32_t id, const void *row);
/* Comes before a commit. */
bool inserter_flush(struct inserter *inserter);
void inserter_deinit(struct inserter *inserter);
