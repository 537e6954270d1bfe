#include "capture/reader/scan.h"

#include <sys/param.h>

#include "capture/checksum.h"

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static void set_text(struct scanner *scanner, const struct schema_column *column, void *row,
		     const void *text)
{
	struct intern *all = scanner->text;

	*(const char **)((char *)row + column->offset) =
		intern_get(all, intern_text(all, text ?: ""));
}

static struct error *read_row(struct scanner *scanner, const struct schema_table *table,
			      sqlite3_stmt *select, void *row)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];
		sqlite3_value *cell = sqlite3_column_value(select, (int)i + 1);

		if (sqlite3_value_type(cell) != SQLITE_INTEGER)
			scanner->text_left -= sqlite3_value_bytes(cell);
		if (scanner->text_left < 0)
			return error_new("it holds more text than fits in it");
		if (column->type == COLUMN_TEXT) {
			set_text(scanner, column, row, sqlite3_value_text(cell));
			continue;
		}

		uint64_t value = sqlite3_value_int64(cell);

		if (!column_holds(column, value, scanner->counts))
			return error_new("%s.%s is out of range", table->name, column->name);
		column_set(column, row, value);
	}
	return NULL;
}

int64_t query_number(sqlite3 *db, const char *sql)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *query = NULL;

	sqlite3_prepare_v2(db, sql, -1, &query, NULL);
	return sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
}

struct error *check_columns(sqlite3 *db, const char *table)
{
	const int hidden_at = 6;
	_cleanup_free_ char *sql = xasprintf("PRAGMA table_xinfo(%s)", table);
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *columns = NULL;

	sqlite3_prepare_v2(db, sql, -1, &columns, NULL);
	while (sqlite3_step(columns) == SQLITE_ROW)
		if (sqlite3_column_int(columns, hidden_at))
			return error_new("%s has a computed column", table);
	return NULL;
}

void scanner_blank_row(struct scanner *scanner, enum capture_table id, union capture_row *row)
{
	const struct schema_table *table = &capture_tables[id];

	memset(row, 0, sizeof(*row));
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].type == COLUMN_TEXT)
			set_text(scanner, &table->columns[i], row, "");
}

struct error *scan_table(struct scanner *scanner, enum capture_table id, row_visitor *visit,
			 void *context)
{
	const struct schema_table *table = &capture_tables[id];
	struct schema_table stored = *table;

	stored.column_count = table_column_count(id, scanner->version);

	_cleanup_free_ char *sql = table_select_sql(&stored);
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *select = NULL;
	size_t *count = &scanner->counts[id];
	bool summed = *count || !scanner->has_checksum;
	int step = SQLITE_ERROR;
	union capture_row row;

	*count = 1;
	if (table_since_version(id) > scanner->version)
		return NULL;

	TRY(check_columns(scanner->db, table->name));
	scanner_blank_row(scanner, id, &row);
	sqlite3_prepare_v2(scanner->db, sql, -1, &select, NULL);
	while (select && (step = sqlite3_step(select)) == SQLITE_ROW) {
		if ((size_t)sqlite3_column_int64(select, 0) != *count)
			return error_new("row %zu of %s is missing", *count, table->name);
		TRY(read_row(scanner, &stored, select, &row));
		if (!summed)
			scanner->checksum_left -= checksum_of_row(table, *count, &row);
		visit(context, (*count)++, &row);
	}
	return step == SQLITE_DONE ? NULL : error_new("%s", sqlite3_errmsg(scanner->db));
}

/* Without a checksum, SQLite can still tell whether the pages of each table are in order. */
static struct error *check_pages(const struct scanner *scanner)
{
	sqlite3_exec(scanner->db, "PRAGMA ignore_check_constraints = ON", NULL, NULL, NULL);
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		const char *name = capture_tables[id].name;
		_cleanup_free_ char *sql = xasprintf("PRAGMA quick_check(%s)", name);
		_cleanup_(sqlite3_finalizep) sqlite3_stmt *check = NULL;

		/* An earlier format may lack the table. */
		if (sqlite3_prepare_v2(scanner->db, sql, -1, &check, NULL))
			continue;
		if (sqlite3_step(check) != SQLITE_ROW ||
		    sqlite3_stricmp((const char *)sqlite3_column_text(check, 0), "ok"))
			return error_new("the pages of %s are out of order", name);
	}
	return NULL;
}

/* A capture may have none: it is older than checksums, or was edited. */
static struct error *read_checksum(struct scanner *scanner)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *select = NULL;

	TRY(check_columns(scanner->db, "checksums"));
	sqlite3_prepare_v2(scanner->db, "SELECT sum FROM checksums", -1, &select, NULL);

	int step = select ? sqlite3_step(select) : SQLITE_DONE;

	if (step != SQLITE_ROW)
		return step == SQLITE_DONE ? NULL : error_new("its checksum cannot be read");
	scanner->has_checksum = true;
	scanner->checksum_left = sqlite3_column_int64(select, 0);
	return NULL;
}

struct error *scanner_check_sum(const struct scanner *scanner)
{
	if (!scanner->has_checksum)
		return check_pages(scanner);
	return scanner->checksum_left ? error_new("its rows do not match its checksum") : NULL;
}

struct error *scanner_init(struct scanner *scanner, sqlite3 *db, struct intern *text)
{
	*scanner = (struct scanner){ .db = db, .text = text };
	scanner->version = MAX(query_number(db, "PRAGMA user_version"), 1);
	/* Twice, as UTF-16 grows when it is read. */
	scanner->text_left =
		2 * query_number(db, "PRAGMA page_count") * query_number(db, "PRAGMA page_size");
	return read_checksum(scanner);
}
