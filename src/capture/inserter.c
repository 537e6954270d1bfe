#include "capture/inserter.h"

#include "capture/checksum.h"

/* Opening the table and seeking its end cost as much as a row does, and a batch does each once. */
enum {
	BATCH_ROWS = 32
};

static bool prepare(const struct inserter *inserter, size_t row_count, sqlite3_stmt **out)
{
	_cleanup_free_ char *sql = table_insert_sql(&capture_tables[inserter->table], row_count);

	return sqlite3_prepare_v2(inserter->db, sql, -1, out, NULL) == SQLITE_OK;
}

bool inserter_init(struct inserter *inserter, sqlite3 *db, enum capture_table table)
{
	*inserter = (struct inserter){ .db = db, .table = table };
	return prepare(inserter, 1, &inserter->single);
}

/* `place` is the row's among those of the statement. */
static void bind_row(sqlite3_stmt *insert, const struct schema_table *table, size_t place,
		     uint32_t id, const void *row)
{
	int at = (int)(place * (table->column_count + 1)) + 1;

	sqlite3_bind_int64(insert, at, id);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		at++;
		if (column->type == COLUMN_TEXT) {
			const char *text = column_text(column, row);

			sqlite3_bind_text(insert, at, text,
					  (int)strnlen(text, CAPTURE_MAX_TEXT_LENGTH), NULL);
			continue;
		}

		uint64_t value = column_get(column, row);

		if (column->type == COLUMN_ID && !value)
			sqlite3_bind_null(insert, at);
		else
			sqlite3_bind_int64(insert, at, (int64_t)value);
	}
}

static bool run(sqlite3_stmt *insert)
{
	bool done = sqlite3_step(insert) == SQLITE_DONE;

	sqlite3_reset(insert);
	return done;
}

/* Writes the rows that wait, `step` to a run of the statement. */
static bool write_waiting(struct inserter *inserter, sqlite3_stmt *insert, size_t step)
{
	const struct schema_table *table = &capture_tables[inserter->table];
	size_t count = inserter->ids.count;

	inserter->ids.count = 0;
	for (size_t i = 0; i < count; i++) {
		bind_row(insert, table, i % step, inserter->ids.items[i],
			 inserter->rows.items + i * table->row_size);
		if ((i + 1) % step == 0 && !run(insert))
			return false;
	}
	return true;
}

bool inserter_put(struct inserter *inserter, uint32_t id, const void *row)
{
	const struct schema_table *table = &capture_tables[inserter->table];

	/* A timed row is never replaced, and points to no text that could go away meanwhile. */
	if (!table_is_timed(inserter->table)) {
		bind_row(inserter->single, table, 0, id, row);
		return run(inserter->single);
	}
	vec_reserve(&inserter->rows, BATCH_ROWS * table->row_size);
	memcpy(inserter->rows.items + inserter->ids.count * table->row_size, row, table->row_size);
	vec_push(&inserter->ids, id);
	if (inserter->ids.count < BATCH_ROWS)
		return true;
	if (!inserter->batch && !prepare(inserter, BATCH_ROWS, &inserter->batch))
		return false;
	return write_waiting(inserter, inserter->batch, BATCH_ROWS);
}

bool inserter_flush(struct inserter *inserter)
{
	return write_waiting(inserter, inserter->single, 1);
}

void inserter_deinit(struct inserter *inserter)
{
	sqlite3_finalize(take_ptr(&inserter->single));
	sqlite3_finalize(take_ptr(&inserter->batch));
	vec_deinit(&inserter->ids);
	vec_deinit(&inserter->rows);
}
