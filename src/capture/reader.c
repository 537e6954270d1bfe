/* Reads a capture, which may come from a stranger, and checks all that later code relies on. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/units.h"
#include "capture/checksum.h"
#include "capture/sockets.h"
#include "capture/vfs.h"

#define MAX_TIME_NS (1ULL << 60)

enum {
	HEADER_SIZE = 100,
	MAX_TEXT_SIZE = MIB,
	BUSY_TIMEOUT_MS = 2000
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

struct reader {
	sqlite3 *db;
	struct capture *capture;
	int64_t version;
	size_t counts[TABLE_COUNT]; /* rows read so far, with the blank one */
	int64_t text_left; /* rows may share their bytes, and so be far more than the file */
	bool has_checksum;
	uint64_t checksum_left; /* less that of the rows read so far */
};

static bool in_range(const struct reader *reader, const struct column *column, uint64_t value)
{
	switch (column->type) {
	case COLUMN_TIME:
		return value < MAX_TIME_NS;
	case COLUMN_ID:
		return value < reader->counts[column->limit];
	case COLUMN_OWNER:
		return value && value < reader->counts[column->limit];
	default:
		if (column->limit)
			return value < column->limit;
		return column->size == sizeof(value) || !(value >> column->size * 8);
	}
}

static void set_text(struct reader *reader, const struct column *column, void *row,
		     const void *text)
{
	struct intern *all = &reader->capture->text;

	*(const char **)((char *)row + column->offset) =
		intern_get(all, intern_text(all, text ?: ""));
}

static struct error *read_row(struct reader *reader, const struct table *table,
			      sqlite3_stmt *select, void *row)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		sqlite3_value *cell = sqlite3_column_value(select, (int)i + 1);

		if (sqlite3_value_type(cell) != SQLITE_INTEGER)
			reader->text_left -= sqlite3_value_bytes(cell);
		if (reader->text_left < 0)
			return error_new("it holds more text than fits in it");
		if (column->type == COLUMN_TEXT) {
			set_text(reader, column, row, sqlite3_value_text(cell));
			continue;
		}

		uint64_t value = sqlite3_value_int64(cell);

		if (!in_range(reader, column, value))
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

/* A generated column is a stranger's program, which could run for ever. */
static struct error *check_columns(sqlite3 *db, const char *table)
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

/* Fills *rows, a growing array, starting with the blank row. */
static struct error *read_table(struct reader *reader, enum capture_table id, void **rows)
{
	const struct table *table = &capture_tables[id];
	struct table stored = *table;

	stored.column_count = table_column_count(id, reader->version);

	_cleanup_free_ char *sql = table_select_sql(&stored);
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *select = NULL;
	size_t *count = &reader->counts[id];
	size_t capacity = 1;
	int step = SQLITE_ERROR;

	*rows = xcalloc(1, table->row_size);
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].type == COLUMN_TEXT)
			set_text(reader, &table->columns[i], *rows, "");
	*count = 1;
	if (table_since_version(id) > reader->version)
		return NULL;

	TRY(check_columns(reader->db, table->name));
	sqlite3_prepare_v2(reader->db, sql, -1, &select, NULL);
	while (select && (step = sqlite3_step(select)) == SQLITE_ROW) {
		if ((size_t)sqlite3_column_int64(select, 0) != *count)
			return error_new("row %zu of %s is missing", *count, table->name);
		*rows = vec_grown(*rows, &capacity, *count + 1, table->row_size);

		void *row =
			memcpy((char *)*rows + *count * table->row_size, *rows, table->row_size);

		TRY(read_row(reader, &stored, select, row));
		if (reader->has_checksum)
			reader->checksum_left -= checksum_of_row(table, *count, row);
		++*count;
	}
	return step == SQLITE_DONE ? NULL : error_new("%s", sqlite3_errmsg(reader->db));
}

static struct error *read_tables(struct reader *reader)
{
	void *rows[TABLE_COUNT] = {};
	struct error *error = NULL;

	for (enum capture_table id = 0; id < TABLE_COUNT && !error; id++)
		error = read_table(reader, id, &rows[id]);

#define ADOPT_TABLE(constant, name, type)             \
	reader->capture->name.items = rows[constant]; \
	reader->capture->name.count = reader->capture->name.capacity = reader->counts[constant];
	CAPTURE_TABLES(ADOPT_TABLE)
	return error;
}

static struct error *check_depths(const struct capture *capture)
{
	_cleanup_free_ uint16_t *depths = xcalloc(capture->stacks.count, sizeof(*depths));

	for (size_t id = 1; id < capture->stacks.count; id++) {
		depths[id] = depths[capture->stacks.items[id].parent] + 1;
		if (depths[id] > CAPTURE_MAX_DEPTH)
			return error_new("a stack is deeper than %d frames", CAPTURE_MAX_DEPTH);
	}
	return NULL;
}

static struct error *check_totals(const struct capture *capture)
{
	int64_t weights = 0, ledgers = 0, requests = 0, losses = 0;
	bool overflow = false;

	vec_for_each(event, &capture->events)
		overflow |= __builtin_add_overflow(weights, event->weight_ns, &weights);
	vec_for_each(request, &capture->requests)
		overflow |= __builtin_add_overflow(requests, request->duration_ns, &requests);
	vec_for_each(loss, &capture->losses)
		overflow |= __builtin_add_overflow(losses, loss->lost_ns + loss->events, &losses);
	vec_for_each(thread, &capture->threads) {
		if (thread->end_ns < thread->start_ns)
			return error_new("a thread ends before it starts");
		for (int state = 0; state < STATE_COUNT; state++)
			overflow |=
				__builtin_add_overflow(ledgers, thread->state_ns[state], &ledgers);
	}
	return overflow ? error_new("its times overflow") : NULL;
}

/* Without a checksum, SQLite can still tell whether the pages of each table are in order. */
static struct error *check_pages(const struct reader *reader)
{
	sqlite3_exec(reader->db, "PRAGMA ignore_check_constraints = ON", NULL, NULL, NULL);
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		const char *name = capture_tables[id].name;
		_cleanup_free_ char *sql = xasprintf("PRAGMA quick_check(%s)", name);
		_cleanup_(sqlite3_finalizep) sqlite3_stmt *check = NULL;

		/* An earlier format may lack the table. */
		if (sqlite3_prepare_v2(reader->db, sql, -1, &check, NULL))
			continue;
		if (sqlite3_step(check) != SQLITE_ROW ||
		    sqlite3_stricmp((const char *)sqlite3_column_text(check, 0), "ok"))
			return error_new("the pages of %s are out of order", name);
	}
	return NULL;
}

/* A capture may have none: it is older than checksums, or was edited. */
static struct error *read_checksum(struct reader *reader)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *select = NULL;

	TRY(check_columns(reader->db, "checksums"));
	sqlite3_prepare_v2(reader->db, "SELECT sum FROM checksums", -1, &select, NULL);

	int step = select ? sqlite3_step(select) : SQLITE_DONE;

	if (step != SQLITE_ROW)
		return step == SQLITE_DONE ? NULL : error_new("its checksum cannot be read");
	reader->has_checksum = true;
	reader->checksum_left = sqlite3_column_int64(select, 0);
	return NULL;
}

static struct error *check_sum(const struct reader *reader)
{
	if (!reader->has_checksum)
		return check_pages(reader);
	return reader->checksum_left ? error_new("its rows do not match its checksum") : NULL;
}

struct error *capture_read(sqlite3 *db, struct capture **out)
{
	_cleanup_(capture_destroyp) struct capture *capture = xcalloc(1, sizeof(*capture));
	struct reader reader = { .db = db, .capture = capture };

	reader.version = MAX(query_number(db, "PRAGMA user_version"), 1);
	reader.capture->format = (uint32_t)reader.version;
	/* Twice, as UTF-16 grows when it is read. */
	reader.text_left =
		2 * query_number(db, "PRAGMA page_count") * query_number(db, "PRAGMA page_size");
	TRY(read_checksum(&reader));
	TRY(read_tables(&reader));
	if (capture->infos.count != 2)
		return error_new("it does not describe one recording");
	capture->info = capture->infos.items[1];
	TRY(check_depths(capture));
	TRY(check_totals(capture));
	TRY(check_sum(&reader));
	TRY(sockets_check(capture));
	capture_join_requests(capture);
	*out = take_ptr(&capture);
	return NULL;
}

static uint32_t big_endian(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | *bytes++;
	return value;
}

static struct error *cut_short(const char *path)
{
	return error_hint(error_new("%s is cut short", path), "copy it again, or record anew");
}

bool capture_is_at(const char *path)
{
	uint8_t header[HEADER_SIZE];
	struct stat status;

	/* Merely to open a FIFO or a device may disturb it. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;

	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && read(fd, header, sizeof(header)) == sizeof(header) &&
	       big_endian(header + 68, 4) == CAPTURE_APPLICATION_ID;
}

/* The offsets are those of SQLite's file format. SQLite itself reads a short page as zeros. */
static struct error *check_header(const char *path, bool has_journal)
{
	static const char magic[] = "SQLite format 3";
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint8_t header[HEADER_SIZE] = {};
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_hint(error_from_errno("cannot open %s", path),
				  "give a capture from `wallprof record` that you can read");

	bool is_sqlite = S_ISREG(status.st_mode) && read(fd, header, sizeof(header)) > 0 &&
			 memcmp(header, magic, sizeof(magic)) == 0;

	if (is_sqlite && status.st_size < HEADER_SIZE)
		return cut_short(path);
	if (!is_sqlite || big_endian(header + 68, 4) != CAPTURE_APPLICATION_ID)
		return error_hint(error_new("%s is not a wallprof capture", path),
				  "make one with `wallprof record -p PID -o FILE`");

	uint32_t version = big_endian(header + 60, 4);
	uint64_t page_size = big_endian(header + 16, 2);

	if (version > CAPTURE_FORMAT_VERSION)
		return error_hint(
			error_new("%s is from a newer wallprof (format %u; this one reads %d)",
				  path, version, CAPTURE_FORMAT_VERSION),
			"upgrade wallprof");
	if (!has_journal && (uint64_t)status.st_size < page_size * big_endian(header + 28, 4))
		return cut_short(path);
	return NULL;
}

static struct error *open_capture(const char *path, sqlite3 **out)
{
	/* A recorder killed within a commit leaves a journal, which SQLite must roll back. */
	_cleanup_free_ char *journal = xasprintf("%s-journal", path);
	bool has_journal = capture_is_journal(journal);
	int mode = has_journal ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;

	TRY(check_header(path, has_journal));

	/* Without this, SQLite takes a name such as "file:x" for a URI. */
	_cleanup_free_ char *plain = xasprintf("%s%s", *path == '/' ? "" : "./", path);

	if (sqlite3_open_v2(plain, &db, mode | SQLITE_OPEN_NOMUTEX, capture_vfs()) != SQLITE_OK)
		return error_new("cannot open %s: %s", path, sqlite3_errmsg(db));
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_drop_modules(db, NULL);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_TEXT_SIZE);
	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	/* One transaction, as the recorder may still be writing. */
	sqlite3_exec(db, "PRAGMA cell_size_check = ON; BEGIN", NULL, NULL, NULL);
	*out = take_ptr(&db);
	return NULL;
}

struct error *capture_measure(const char *path, struct capture_extent *out)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;

	TRY(open_capture(path, &db));
	TRY(check_columns(db, "infos"));
	out->window_ns = query_number(db, "SELECT window_ns FROM infos");
	out->has_events = query_number(db, "SELECT 1 FROM events");
	return NULL;
}

struct error *capture_load(const char *path, struct capture **out)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;

	TRY(open_capture(path, &db));

	struct error *error = error_wrap(capture_read(db, out), "%s is damaged", path);

	return error ? error_hint(error, "copy it again, or record anew") : NULL;
}
