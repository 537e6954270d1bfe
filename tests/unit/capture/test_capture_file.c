#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "capture/schema.h"
#include "capture/writer.h"
#include "unit/lib/empty_folder.h"

#define PATH "test.wallprof"

static const struct capture_info info = { .window_ns = 5000000000, .complete = 1 };

/* One thread, with one wait under main > wait. */
static struct capture_writer *start_capture(const char *path)
{
	struct capture_writer *writer = NULL;
	uint32_t stack = 0;

	assert_null(capture_writer_create(path, &writer));
	capture_add(writer, TABLE_PROCESSES,
		    &(struct capture_process){ .pid = 7, .comm = "\xff\n" });
	capture_add(writer, TABLE_THREADS, &(struct capture_thread){ .process = 1, .tid = 8 });
	for (int i = 0; i < 2; i++) {
		struct capture_frame frame = { .name = i ? "wait" : "main", .address = UINT64_MAX };

		stack = capture_push_frame(writer, stack,
					   capture_intern(writer, TABLE_FRAMES, &frame));
	}
	capture_add(writer, TABLE_EVENTS,
		    &(struct capture_event){
			    .thread = 1, .user_stack = stack, .weight_ns = info.window_ns });
	return writer;
}

static void write_capture(void)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = start_capture(PATH);

	assert_null(capture_writer_finish(writer, &info, NULL));
}

static struct capture *load(void)
{
	struct capture *capture = NULL;

	assert_null(capture_load(PATH, &capture));
	return capture;
}

static void assert_refused(const char *reason)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_error_ struct error *error = capture_load(PATH, &capture);
	const char *message = error ? error->message : "it was accepted";

	if (!strstr(message, reason))
		fail_msg("expected '%s', but: %s", reason, message);
	assert_true(error && error->hint);
}

static void test_rows_are_read_as_they_were_written(void **state)
{
	uint32_t frames[CAPTURE_MAX_DEPTH];

	(void)state;
	write_capture();

	_cleanup_(capture_destroyp) struct capture *capture = load();
	const struct capture_event *event = &capture->events.items[1];

	assert_int_equal(capture->info.window_ns, info.window_ns);
	assert_int_equal(event->weight_ns, info.window_ns);
	assert_int_equal(event->waker, 0);
	assert_string_equal(capture_thread_process(capture, event->thread)->comm, "\xff\n");
	assert_string_equal(capture->threads.items[1].comm, "");
	assert_string_equal(capture->frames.items[0].name, "");
	assert_int_equal(capture_stack_frames(capture, event->user_stack, frames), 2);
	assert_string_equal(capture->frames.items[frames[0]].name, "main");
	assert_int_equal(capture->frames.items[frames[1]].address, UINT64_MAX);
}

static void test_commit_holds_every_event_however_many_there_are(void **state)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = start_capture(PATH);
	struct capture_event event = { .thread = 1, .weight_ns = 1 };
	size_t count = 1;

	(void)state;
	for (size_t more = 0; more <= 70; more++) {
		for (size_t i = 0; i < more; i++) {
			event.start_ns = ++count;
			event.user_stack = count % 2;
			capture_add(writer, TABLE_EVENTS, &event);
		}
		assert_null(capture_writer_commit(writer, &info));

		_cleanup_(capture_destroyp) struct capture *capture = load();

		assert_int_equal(capture->events.count, count + 1);
		for (size_t id = 2; id <= count; id++) {
			assert_int_equal(capture->events.items[id].start_ns, id);
			assert_int_equal(capture->events.items[id].user_stack, id % 2);
		}
	}
}

/* They wait to be written, and the caller's text would be gone by then. */
static void test_timed_rows_have_no_text(void **state)
{
	(void)state;
	for (enum capture_table id = 0; id < TABLE_COUNT; id++)
		for (size_t i = 0; table_is_timed(id) && i < capture_tables[id].column_count; i++)
			assert_int_not_equal(capture_tables[id].columns[i].type, COLUMN_TEXT);
}

static void test_a_direct_writer_gives_the_same_rows_and_makes_the_same_checks(void **state)
{
	(void)state;
	write_capture();

	_cleanup_(capture_destroyp) struct capture *stored = load();
	_cleanup_(capture_destroyp) struct capture *direct = NULL;
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer =
		capture_writer_create_direct();
	_cleanup_(capture_writer_destroyp) struct capture_writer *broken =
		capture_writer_create_direct();
	char comm[] = "late";

	capture_add_all(writer, stored);

	uint32_t reserved = capture_reserve(writer, TABLE_PROCESSES);

	capture_add(writer, TABLE_PROCESSES, &(struct capture_process){ .comm = "\xff\n" });
	capture_put(writer, TABLE_PROCESSES, reserved, &(struct capture_process){ .comm = comm });
	comm[0] = 0;
	assert_null(capture_writer_finish(writer, &info, &direct));
	assert_int_equal(direct->info.window_ns, info.window_ns);
	assert_memory_equal(&direct->events.items[1], &stored->events.items[1],
			    sizeof(struct capture_event));
	assert_string_equal(direct->frames.items[0].name, "");
	assert_string_equal(direct->processes.items[reserved].comm, "late");
	assert_ptr_equal(direct->processes.items[1].comm, direct->processes.items[3].comm);

	capture_add_all(broken, stored);
	capture_add(broken, TABLE_EVENTS, &(struct capture_event){ .thread = 2 });

	_cleanup_error_ struct error *error = capture_writer_finish(broken, &info, &direct);

	assert_true(error && strstr(error->message, "events.thread is out of range"));
}

static void test_columns_cover_every_field_of_their_rows(void **state)
{
	/* The reader works out an event's request, and what a row of a sample stands for. */
	static const size_t of_the_reader[TABLE_COUNT] = {
		[TABLE_EVENTS] = 2 * sizeof(uint32_t),
		[TABLE_REQUESTS] = sizeof(int32_t) + sizeof(bool),
		[TABLE_SOCKET_REQUESTS] = sizeof(int32_t),
	};

	(void)state;
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		const struct schema_table *table = &capture_tables[id];
		size_t covered = of_the_reader[id];

		for (size_t i = 0; i < table->column_count; i++)
			covered += table->columns[i].size;
		/* What is left can only be padding. */
		assert_in_range(table->row_size - covered, 0, 7);
	}
}

static void test_equal_rows_and_stacks_are_stored_once(void **state)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = start_capture(NULL);
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	char copy[] = "main";
	struct capture_frame frame = { .name = copy, .module = "", .address = UINT64_MAX };

	(void)state;
	assert_int_equal(capture_intern(writer, TABLE_FRAMES, &frame), 1);
	assert_int_equal(capture_push_frame(writer, 1, 2), 2);
	frame.name = "ma";
	frame.module = "in";
	assert_int_equal(capture_intern(writer, TABLE_FRAMES, &frame), 3);
	assert_null(capture_writer_finish(writer, &info, &capture));
	assert_int_equal(capture->stacks.count, 3);
	assert_int_equal(empty_folder_count(), 0);
}

static void test_unfinished_capture_holds_what_was_committed(void **state)
{
	struct capture_writer *writer = start_capture(PATH);

	(void)state;
	assert_null(capture_writer_commit(writer, &(struct capture_info){ .window_ns = 1 }));
	capture_add(writer, TABLE_EVENTS, &(struct capture_event){ .thread = 1 });
	capture_writer_destroy(writer);

	_cleanup_(capture_destroyp) struct capture *capture = load();

	assert_false(capture->info.complete);
	assert_int_equal(capture->events.count, 2);
}

static void test_commit_leaves_the_file_alone_while_it_is_being_read(void **state)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = start_capture(PATH);
	const char *read = "SELECT count(*) FROM notes";
	struct stat before, during, after;
	sqlite3 *reader;

	(void)state;
	assert_null(capture_writer_commit(writer, &info));
	assert_int_equal(stat(PATH, &before), 0);
	for (int i = 0; i < 1000; i++)
		capture_add(writer, TABLE_NOTES,
			    &(struct capture_note){ "enough to need new pages" });

	/* It must take the open journal for a live writer's, and not roll it back. */
	assert_int_equal(sqlite3_open(PATH, &reader), SQLITE_OK);
	assert_int_equal(sqlite3_exec(reader, "BEGIN", NULL, NULL, NULL), SQLITE_OK);
	assert_int_equal(sqlite3_exec(reader, read, NULL, NULL, NULL), SQLITE_OK);
	assert_int_equal(access(PATH "-journal", F_OK), 0);
	assert_null(capture_writer_commit(writer, &info));
	assert_int_equal(stat(PATH, &during), 0);
	sqlite3_close(reader);
	assert_null(capture_writer_commit(writer, &info));
	assert_int_equal(stat(PATH, &after), 0);
	assert_int_equal(during.st_size, before.st_size);
	assert_true(after.st_size > before.st_size);
}

static void test_file_planted_as_the_journal_is_given_nothing(void **state)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = start_capture(PATH);
	struct stat status;

	(void)state;
	assert_null(capture_writer_commit(writer, &info));

	_cleanup_fclose_ FILE *planted = fopen(PATH "-journal", "wx");

	capture_add(writer, TABLE_NOTES, &(struct capture_note){ "private" });
	assert_null(capture_writer_finish(writer, &info, NULL));
	assert_int_equal(fstat(fileno(planted), &status), 0);
	assert_int_equal(status.st_size, 0);
}

static void test_capture_without_a_commit_is_removed(void **state)
{
	(void)state;
	capture_writer_destroy(start_capture(PATH));
	assert_int_equal(empty_folder_count(), 0);
}

static void test_capture_that_breaks_a_promise_of_the_reader_is_refused(void **state)
{
	static const struct {
		const char *sql, *reason;
	} cases[] = {
		{ "PRAGMA user_version = 1000", "newer wallprof" },
		{ "PRAGMA application_id = 1", "not a wallprof capture" },
		{ "UPDATE events SET thread = 2", "events.thread is out of range" },
		{ "UPDATE events SET thread = 0", "events.thread is out of range" },
		{ "UPDATE events SET state = 4", "events.state is out of range" },
		{ "UPDATE events SET cpu = 65536", "events.cpu is out of range" },
		{ "UPDATE events SET weight_ns = -1", "events.weight_ns is out of range" },
		{ "UPDATE stacks SET parent = id", "stacks.parent is out of range" },
		{ "UPDATE threads SET start_ns = 1", "ends before it starts" },
		{ "DELETE FROM frames WHERE id = 1", "row 1 of frames is missing" },
		{ "DELETE FROM infos", "one recording" },
		{ "DROP TABLE events", "is damaged" },
		{ "ALTER TABLE notes RENAME TO old; CREATE VIEW notes AS SELECT * FROM old",
		  "is damaged" },
		{ "WITH n(i) AS (VALUES (3) UNION SELECT i + 1 FROM n WHERE i < 5000) "
		  "INSERT INTO stacks SELECT i, i - 1, 1 FROM n",
		  "deeper than" },
		{ "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 20) "
		  "INSERT INTO losses SELECT i, 0, '', 0, 1 << 59, '' FROM n",
		  "overflow" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		sqlite3 *db;

		write_capture();
		assert_int_equal(sqlite3_open(PATH, &db), SQLITE_OK);
		sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
		assert_int_equal(sqlite3_exec(db, cases[i].sql, NULL, NULL, NULL), SQLITE_OK);
		sqlite3_close(db);
		assert_refused(cases[i].reason);
	}
}

static void test_capture_cut_anywhere_is_refused(void **state)
{
	struct stat status;

	(void)state;
	write_capture();
	assert_int_equal(stat(PATH, &status), 0);
	for (off_t size = status.st_size - 1; size >= 16; size -= size > 1000 ? 997 : 13) {
		assert_int_equal(truncate(PATH, size), 0);
		assert_refused("cut short");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_rows_are_read_as_they_were_written,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_a_direct_writer_gives_the_same_rows_and_makes_the_same_checks,
			empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_commit_holds_every_event_however_many_there_are, empty_folder_enter,
			empty_folder_leave),
		cmocka_unit_test(test_timed_rows_have_no_text),
		cmocka_unit_test(test_columns_cover_every_field_of_their_rows),
		cmocka_unit_test_setup_teardown(test_equal_rows_and_stacks_are_stored_once,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_unfinished_capture_holds_what_was_committed,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_commit_leaves_the_file_alone_while_it_is_being_read,
			empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_file_planted_as_the_journal_is_given_nothing,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_capture_without_a_commit_is_removed,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_capture_that_breaks_a_promise_of_the_reader_is_refused,
			empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_capture_cut_anywhere_is_refused,
						empty_folder_enter, empty_folder_leave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
