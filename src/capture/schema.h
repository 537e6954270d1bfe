/* The tables and columns of the file: one description for the writer and the reader. */
#pragma once

#include <sqlite3.h>

#include "capture/capture.h"

enum {
	CAPTURE_APPLICATION_ID = 0x57414c4c, /* "WALL" */
	CAPTURE_FORMAT_VERSION = 2,
};

#define COLUMN_MAX_TIME_NS (1ULL << 60)

enum column_type {
	COLUMN_NUMBER, /* below `limit`, unless that is 0 */
	COLUMN_TIME,   /* nanoseconds: far enough below 2^63 that adding a few cannot overflow */
	COLUMN_ID,     /* of a row of the table `limit`, or NULL */
	COLUMN_OWNER,  /* likewise, but never NULL */
	COLUMN_TEXT,
};

struct schema_column {
	const char *name;
	uint16_t offset, size; /* of the field in the row's struct */
	enum column_type type;
	unsigned int limit;
};

struct schema_table {
	const char *name;
	size_t row_size;
	const struct schema_column *columns; /* those after `id` */
	size_t column_count;
};

extern const struct schema_table capture_tables[TABLE_COUNT];

/* The format version that brought the table. */
static inline int table_since_version(enum capture_table table)
{
	return table >= TABLE_SERVICES ? 2 : 1;
}

/* Whether its rows have a start_ns, and are as many as the recording is long. None is referred to.
 */
static inline bool table_is_timed(enum capture_table table)
{
	return table == TABLE_EVENTS || table == TABLE_REQUESTS || table == TABLE_SOCKET_REQUESTS ||
	       table == TABLE_SOCKET_CALLS;
}

/* How many of the table's columns a file of that version has. New ones come last. */
static inline size_t table_column_count(enum capture_table table, int64_t version)
{
	size_t since_2 = table == TABLE_PROCESSES ? 5 : table == TABLE_THRESHOLDS ? 2 : 0;

	return capture_tables[table].column_count - (version < 2 ? since_2 : 0);
}

/* The caller frees these. */
char *table_create_sql(const struct schema_table *table);
char *table_insert_sql(const struct schema_table *table, size_t row_count);
char *table_select_sql(const struct schema_table *table);
char *finish_sql(sqlite3_str *sql);

/* Whether a number is within its range, given how many rows each table has so far. */
bool column_holds(const struct schema_column *column, uint64_t value,
		  const size_t counts[TABLE_COUNT]);
uint64_t column_get(const struct schema_column *column, const void *row);
const char *column_text(const struct schema_column *column, const void *row);
void column_set(const struct schema_column *column, void *row, uint64_t value);

/* The first value that `sql` gives, or 0. */
int64_t query_number(sqlite3 *db, const char *sql);
/* Once all rows are there and within range: checks them as a whole, and joins the requests. */
struct error *capture_complete(struct capture *capture);
/* Reads the capture in an open database; whole if `budget` is NULL. */
struct error *capture_read(sqlite3 *db, const struct capture_budget *budget, struct capture **out);
