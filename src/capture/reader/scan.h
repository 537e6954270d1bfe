/* Goes through the rows of a capture file one at a time, and checks each. */
#pragma once

#include "capture/schema.h"

struct scanner {
	sqlite3 *db;
	struct intern *text;
	int64_t version;
	size_t counts[TABLE_COUNT]; /* rows read so far, with the blank one; 0 before a scan */
	int64_t text_left; /* rows may share their bytes, and so be far more than the file */
	bool has_checksum;
	uint64_t checksum_left; /* less that of the rows read so far */
};

/* The rows' text goes into `text`. */
struct error *scanner_init(struct scanner *scanner, sqlite3 *db, struct intern *text);
void scanner_blank_row(struct scanner *scanner, enum capture_table id, union capture_row *row);

typedef void row_visitor(void *context, uint32_t id, const union capture_row *row);

/* The tables that it refers to must have been scanned. A table may be scanned again. */
struct error *scan_table(struct scanner *scanner, enum capture_table id, row_visitor *visit,
			 void *context);
/* Once every table has been scanned. */
struct error *scanner_check_sum(const struct scanner *scanner);

/* A generated column is a stranger's program, which could run for ever. */
struct error *check_columns(sqlite3 *db, const char *table);
