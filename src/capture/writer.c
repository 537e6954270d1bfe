#include "capture/writer.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file/outfile.h"
#include "capture/checksum.h"
#include "capture/direct.h"
#include "capture/inserter.h"
#include "capture/replace.h"
#include "capture/write_vfs.h"

enum {
	BUSY_TIMEOUT_MS = 50
};

struct table_writer {
	struct inserter inserter;
	uint32_t last_id;
	struct intern rows; /* the interned rows, as bytes */
	VEC(uint32_t) ids;  /* and their ids */
	VEC(uint32_t) crcs; /* by id */
};

struct capture_writer {
	struct outfile file;
	struct write_vfs *vfs; /* NULL without a file */
	sqlite3 *db;
	struct capture *direct; /* in place of the database */
	struct capture_budget budget;
	struct error *failure;
	bool committed;
	bool called_off, yielded;
	char *other_path;
	uint64_t checksum, committed_bytes;
	struct table_writer tables[TABLE_COUNT];
	struct map stacks; /* (parent, frame) -> id */
	VEC(char) key;
};

static bool has_moved(const struct capture_writer *writer)
{
	int moved = false;

	if (writer->vfs)
		sqlite3_file_control(writer->db, NULL, SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved;
}

static void note_failure(struct capture_writer *writer)
{
	const char *name = writer->file.path ?: "a temporary capture";
	int code = sqlite3_errcode(writer->db) == SQLITE_FULL ? ENOSPC
							      : sqlite3_system_errno(writer->db);

	if (writer->failure)
		return;
	if (has_moved(writer)) {
		writer->failure =
			error_hint(error_new("%s was removed or replaced while it was written",
					     writer->file.work_path),
				   "record into a folder that nothing else changes");
		return;
	}
	writer->failure = code ? error_from_code(code, "cannot write %s", name)
			       : error_new("cannot write %s: %s", name, sqlite3_errmsg(writer->db));
	writer->failure = error_hint(writer->failure, "give -o a path with more space");
}

static void execute(struct capture_writer *writer, const char *sql)
{
	if (!writer->failure && sqlite3_exec(writer->db, sql, NULL, NULL, NULL) != SQLITE_OK)
		note_failure(writer);
}

static struct error *copy_failure(const struct capture_writer *writer)
{
	const struct error *failure = writer->failure;

	if (!failure)
		return NULL;

	struct error *copy = error_hint(error_new("%s", failure->message), "%s", failure->hint);

	copy->code = failure->code;
	return copy;
}

static void create_tables(struct capture_writer *writer)
{
	/*
	 * No fsync: it would disturb the disk that the target may be waiting for. No spill: the
	 * file changes only within a commit, so that a kill seldom leaves a journal to roll back.
	 */
	_cleanup_free_ char *setup = xasprintf(
		"PRAGMA synchronous = OFF; PRAGMA cache_spill = %s; BEGIN;"
		"PRAGMA application_id = %d; PRAGMA user_version = %d",
		writer->file.path ? "OFF" : "ON", CAPTURE_APPLICATION_ID, CAPTURE_FORMAT_VERSION);

	execute(writer, setup);
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		_cleanup_free_ char *create = table_create_sql(&capture_tables[id]);

		execute(writer, create);
		if (!inserter_init(&writer->tables[id].inserter, writer->db, id))
			note_failure(writer);
	}

	_cleanup_free_ char *checksums = checksum_create_sql();

	execute(writer, checksums);
}

struct error *capture_writer_create(const char *path, struct capture_writer **out)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer =
		xcalloc(1, sizeof(*writer));

	if (path) {
		TRY(outfile_open(&writer->file, path, 0600));
		if (!writer->file.work_path)
			return error_hint(error_new("cannot write a capture to %s", path),
					  "give -o a regular file");
		writer->vfs = write_vfs_create(&writer->file);
	}
	if (sqlite3_open_v2(path ? "capture" : "", &writer->db,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    path ? write_vfs_name(writer->vfs) : NULL))
		note_failure(writer);
	sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
	sqlite3_db_config(writer->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	create_tables(writer);
	TRY(copy_failure(writer));
	*out = take_ptr(&writer);
	return NULL;
}

struct error *capture_writer_create_in_memory(struct capture_writer **out)
{
	TRY(capture_writer_create(NULL, out));
	execute(*out, "PRAGMA cache_size = 1000000");
	return NULL;
}

struct capture_writer *capture_writer_create_direct(void)
{
	struct capture_writer *writer = xcalloc(1, sizeof(*writer));

	writer->direct = direct_create();
	return writer;
}

/* Timed rows are most of a capture, and are never replaced: their CRCs need no memory. */
static void add_to_checksum(struct capture_writer *writer, enum capture_table table, uint32_t id,
			    const void *row)
{
	struct table_writer *known = &writer->tables[table];
	uint32_t crc = checksum_of_row(&capture_tables[table], id, row);

	writer->checksum += crc;
	if (table_is_timed(table))
		return;
	while (known->crcs.count <= id)
		vec_push(&known->crcs, 0);
	writer->checksum -= known->crcs.items[id];
	known->crcs.items[id] = crc;
}

void capture_put(struct capture_writer *writer, enum capture_table table, uint32_t id,
		 const void *row)
{
	if (writer->direct)
		direct_put(writer->direct, table, id, row);
	if (writer->direct || writer->failure)
		return;
	add_to_checksum(writer, table, id, row);
	if (!inserter_put(&writer->tables[table].inserter, id, row))
		note_failure(writer);
}

uint32_t capture_reserve(struct capture_writer *writer, enum capture_table table)
{
	return ++writer->tables[table].last_id;
}

uint32_t capture_add(struct capture_writer *writer, enum capture_table table, const void *row)
{
	uint32_t id = capture_reserve(writer, table);

	capture_put(writer, table, id, row);
	return id;
}

void capture_add_all(struct capture_writer *writer, const struct capture *capture)
{
#define ADD_TABLE(constant, name, type)                     \
	for (size_t id = 1; id < capture->name.count; id++) \
		capture_add(writer, constant, &capture->name.items[id]);
	CAPTURE_TABLES(ADD_TABLE)
}

static void append_key(struct capture_writer *writer, const void *bytes, size_t size)
{
	vec_reserve(&writer->key, writer->key.count + size);
	memcpy(writer->key.items + writer->key.count, bytes, size);
	writer->key.count += size;
}

uint32_t capture_intern(struct capture_writer *writer, enum capture_table table, const void *row)
{
	struct table_writer *known = &writer->tables[table];

	writer->key.count = 0;
	for (size_t i = 0; i < capture_tables[table].column_count; i++) {
		const struct schema_column *column = &capture_tables[table].columns[i];

		if (column->type == COLUMN_TEXT)
			append_key(writer, column_text(column, row),
				   strlen(column_text(column, row)) + 1);
		else
			append_key(writer, (const char *)row + column->offset, column->size);
	}

	uint32_t number = intern_bytes(&known->rows, writer->key.items, writer->key.count);

	if (number > known->ids.count)
		vec_push(&known->ids, capture_add(writer, table, row));
	return known->ids.items[number - 1];
}

uint32_t capture_push_frame(struct capture_writer *writer, uint32_t parent, uint32_t frame)
{
	struct map_entry *entry = map_insert(&writer->stacks, map_pair(parent, frame));

	if (!entry->value)
		entry->value =
			capture_add(writer, TABLE_STACKS, &(struct capture_stack){ parent, frame });
	return entry->value;
}

/* Returns false if a reader of the growing file holds it: the rows then stay for the next try. */
static bool try_commit(struct capture_writer *writer, const struct capture_info *info)
{
	capture_put(writer, TABLE_INFO, 1, info);
	for (enum capture_table id = 0; id < TABLE_COUNT && !writer->failure; id++)
		if (!inserter_flush(&writer->tables[id].inserter))
			note_failure(writer);

	_cleanup_free_ char *seal =
		xasprintf("REPLACE INTO checksums VALUES (1, %" PRId64 ")", writer->checksum);

	execute(writer, seal);
	if (writer->failure)
		return false;

	int result = sqlite3_exec(writer->db, "COMMIT; BEGIN", NULL, NULL, NULL);

	if (result == SQLITE_OK)
		writer->committed = true;
	else if (result != SQLITE_BUSY)
		note_failure(writer);
	return result == SQLITE_OK;
}

struct error *capture_writer_commit(struct capture_writer *writer, const struct capture_info *info)
{
	try_commit(writer, info);
	writer->committed_bytes = query_number(writer->db, "PRAGMA page_count") *
				  query_number(writer->db, "PRAGMA page_size");
	return copy_failure(writer);
}

uint64_t capture_writer_bytes(const struct capture_writer *writer)
{
	return writer->committed_bytes;
}

const char *capture_temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/var/tmp";
}

uint64_t capture_writer_free_bytes(const struct capture_writer *writer)
{
	struct statvfs disk;
	int failed = writer->file.stream ? fstatvfs(fileno(writer->file.stream), &disk)
					 : statvfs(capture_temporary_folder(), &disk);

	return failed || !disk.f_blocks ? UINT64_MAX : disk.f_bfree * disk.f_frsize;
}

static void forget_rows(struct capture_writer *writer)
{
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		inserter_deinit(&writer->tables[id].inserter);
		intern_deinit(&writer->tables[id].rows);
		vec_deinit(&writer->tables[id].ids);
		vec_deinit(&writer->tables[id].crcs);
	}
	map_deinit(&writer->stacks);
}

static void close_database(struct capture_writer *writer)
{
	forget_rows(writer);
	sqlite3_close(take_ptr(&writer->db));
	if (writer->vfs)
		write_vfs_destroy(take_ptr(&writer->vfs));
}

struct error *capture_writer_finish(struct capture_writer *writer, const struct capture_info *info,
				    struct capture **loaded)
{
	if (writer->direct) {
		TRY(error_wrap(direct_finish(writer->direct, info), "the capture is not sound"));
		*loaded = take_ptr(&writer->direct);
		return NULL;
	}
	sqlite3_busy_timeout(writer->db, 60 * 1000);
	if (!try_commit(writer, info) || has_moved(writer))
		note_failure(writer);
	TRY(copy_failure(writer));
	forget_rows(writer);
	if (loaded)
		TRY(error_wrap(capture_read(writer->db, &writer->budget, loaded),
			       "cannot read the capture back"));

	const struct capture_extent extent = { info->window_ns,
					       writer->tables[TABLE_EVENTS].last_id != 0 };

	execute(writer, "COMMIT");
	if (!writer->file.path)
		return NULL;
	TRY(capture_replace(&writer->file, extent, writer->called_off, &writer->other_path,
			    &writer->yielded));
	close_database(writer);
	return NULL;
}

void capture_writer_set_budget(struct capture_writer *writer, struct capture_budget budget)
{
	writer->budget = budget;
}

void capture_writer_call_off(struct capture_writer *writer)
{
	writer->called_off = true;
}

const char *capture_writer_other_path(const struct capture_writer *writer, bool *yielded)
{
	*yielded = writer->yielded;
	return writer->other_path;
}

bool capture_writer_roll_back(struct capture_writer *writer, const char **path)
{
	if (!writer->committed || !writer->db)
		return false;
	sqlite3_exec(writer->db, "ROLLBACK", NULL, NULL, NULL);
	*path = has_moved(writer) ? NULL : writer->file.work_path;
	return true;
}

struct error *capture_writer_copy(struct capture_writer *writer, const char *path)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *copy = NULL;

	TRY(capture_writer_create(path, &copy));
	assert(copy);
	execute(copy, "ROLLBACK; PRAGMA cache_spill = ON");

	sqlite3_backup *backup = sqlite3_backup_init(copy->db, "main", writer->db, "main");
	int step = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;

	if (sqlite3_backup_finish(backup) != SQLITE_OK || step != SQLITE_DONE)
		note_failure(copy);
	return copy_failure(copy) ?: outfile_commit(&copy->file);
}

void capture_writer_destroy(struct capture_writer *writer)
{
	close_database(writer);
	if (writer->committed)
		outfile_keep(&writer->file);
	outfile_deinit(&writer->file);
	error_destroy(writer->failure);
	capture_destroyp(&writer->direct);
	vec_deinit(&writer->key);
	free(writer->other_path);
	free(writer);
}
