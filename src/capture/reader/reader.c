/* Reads a capture, which may come from a stranger, and checks all that later code relies on. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/units.h"
#include "capture/reader/sample.h"
#include "capture/sockets.h"
#include "capture/vfs.h"

enum {
	HEADER_SIZE = 100,
	MAX_TEXT_SIZE = MIB,
	BUSY_TIMEOUT_MS = 2000
};

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

struct destination {
	struct capture *capture;
	enum capture_table table;
};

static void keep_row(void *context, uint32_t id, const union capture_row *row)
{
	const struct destination *to = context;

	(void)id;
	capture_append(to->capture, to->table, row);
}

/* Those that grow with time, or else the others, which the former refer to. */
static struct error *read_tables(struct scanner *scanner, struct capture *capture, bool timed)
{
	for (enum capture_table id = 0; id < TABLE_COUNT; id++)
		if (table_is_timed(id) == timed)
			TRY(scan_table(scanner, id, keep_row,
				       &(struct destination){ capture, id }));
	return NULL;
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

struct error *capture_complete(struct capture *capture)
{
	TRY(check_depths(capture));
	TRY(check_totals(capture));
	TRY(sockets_check(capture));
	capture_join_requests(capture);
	return NULL;
}

struct error *capture_read(sqlite3 *db, const struct capture_budget *budget, struct capture **out)
{
	_cleanup_(capture_destroyp) struct capture *capture = xcalloc(1, sizeof(*capture));
	struct scanner scanner;
	union capture_row blank;

	TRY(scanner_init(&scanner, db, &capture->text));
	capture->format = (uint32_t)scanner.version;
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		scanner_blank_row(&scanner, id, &blank);
		capture_append(capture, id, &blank);
	}
	TRY(read_tables(&scanner, capture, false));
	if (capture->infos.count != 2)
		return error_new("it does not describe one recording");
	capture->info = capture->infos.items[1];
	TRY(budget && sample_is_needed(&scanner, budget) ? sample_read(&scanner, budget, capture)
							 : read_tables(&scanner, capture, true));
	TRY(scanner_check_sum(&scanner));
	TRY(capture_complete(capture));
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

struct error *capture_load_within(const char *path, const struct capture_budget *budget,
				  struct capture **out)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;

	TRY(open_capture(path, &db));

	struct error *error = error_wrap(capture_read(db, budget, out), "%s is damaged", path);

	return error ? error_hint(error, "copy it again, or record anew") : NULL;
}

struct error *capture_load(const char *path, struct capture **out)
{
	return capture_load_within(path, NULL, out);
}
