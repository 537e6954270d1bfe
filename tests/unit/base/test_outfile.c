#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/file/outfile.h"
#include "unit/lib/empty_folder.h"

static void write_whole(const char *path, const char *text)
{
	_cleanup_(outfile_deinit) struct outfile file = {};

	assert_null(outfile_open(&file, path, 0600));
	fputs(text, file.stream);
	assert_null(outfile_commit(&file));
}

static void assert_holds(const char *path, const char *text)
{
	_cleanup_fclose_ FILE *in = fopen(path, "r");
	char line[32];

	assert_non_null(in);
	assert_string_equal(fgets(line, sizeof(line), in), text);
}

static void test_earlier_file_stays_until_the_commit(void **state)
{
	_cleanup_(outfile_deinit) struct outfile file = {};
	struct stat status;

	(void)state;
	write_whole("out", "earlier");
	assert_int_equal(chmod("out", 0644), 0);
	assert_null(outfile_open(&file, "out", 0600));
	fputs("later", file.stream);
	fflush(file.stream);
	assert_holds("out", "earlier");
	assert_null(outfile_commit(&file));
	assert_holds("out", "later");
	assert_int_equal(stat("out", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(empty_folder_count(), 1);
}

static void test_abandoned_output_leaves_nothing_behind(void **state)
{
	struct outfile fresh = {}, successor = {};

	(void)state;
	write_whole("old", "earlier");
	assert_null(outfile_open(&fresh, "new", 0600));
	assert_null(outfile_open(&successor, "old", 0600));
	outfile_deinit(&fresh);
	outfile_deinit(&successor);
	assert_holds("old", "earlier");
	assert_int_equal(empty_folder_count(), 1);
}

static void test_link_to_a_file_stays_a_link(void **state)
{
	struct stat status;

	(void)state;
	write_whole("real", "earlier");
	assert_int_equal(symlink("real", "link"), 0);
	write_whole("link", "later");
	assert_holds("real", "later");
	assert_int_equal(lstat("link", &status), 0);
	assert_true(S_ISLNK(status.st_mode));
}

static void test_dangling_link_creates_nothing_elsewhere(void **state)
{
	_cleanup_(outfile_deinit) struct outfile file = {};

	(void)state;
	assert_int_equal(symlink("elsewhere", "link"), 0);

	_cleanup_error_ struct error *error = outfile_open(&file, "link", 0600);

	assert_non_null(error);
	assert_int_equal(empty_folder_count(), 1);
}

static void assert_refused(const char *path, const char *reason)
{
	_cleanup_(outfile_deinit) struct outfile file = {};
	_cleanup_error_ struct error *error = outfile_open(&file, path, 0600);

	assert_true(error && error->hint && strstr(error->message, reason));
}

static void test_root_does_not_write_through_another_users_link_or_fifo(void **state)
{
	(void)state;
	if (geteuid())
		skip();
	write_whole("precious", "kept");
	assert_false(symlink("precious", "link") || symlink(".", "folder") ||
		     symlink("link", "ours") || symlink("loop", "loop") || mkfifo("fifo", 0666));
	assert_false(lchown("link", 4321, 0) || lchown("folder", 4321, 0) ||
		     lchown("fifo", 4321, 0));

	assert_refused("link", "link is a link of another user");
	assert_refused("ours", "link is a link of another user");
	assert_refused("folder/precious", "folder is a link of another user");
	assert_refused("fifo", "FIFO of another user");
	assert_refused("loop", "symbolic links");
	assert_holds("precious", "kept");
}

static void test_swapping_the_folder_for_a_link_redirects_nothing(void **state)
{
	_cleanup_(outfile_deinit) struct outfile file = {};

	(void)state;
	write_whole("out", "kept");
	assert_int_equal(mkdir("theirs", 0700), 0);
	assert_null(outfile_open(&file, "theirs/out", 0600));
	assert_false(rename("theirs", "moved") || symlink(".", "theirs"));
	outfile_deinit(&file);
	assert_holds("out", "kept");
	assert_int_equal(rmdir("moved"), 0);
}

static void test_a_pipe_is_reached_by_its_descriptors_name(void **state)
{
	char text[8] = "";
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);

	_cleanup_close_ int reader = ends[0], writer = ends[1];
	_cleanup_free_ char *path = xasprintf("/dev/fd/%d", writer);

	write_whole(path, "text");
	assert_int_equal(read(reader, text, sizeof(text)), 4);
}

static void test_failed_write_is_reported_by_the_commit(void **state)
{
	_cleanup_(outfile_deinit) struct outfile file = {};

	(void)state;
	assert_null(outfile_open(&file, "/dev/full", 0600));
	fputs("text", file.stream);

	_cleanup_error_ struct error *error = outfile_commit(&file);

	assert_true(error && error->code == ENOSPC && error->hint);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_earlier_file_stays_until_the_commit,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_abandoned_output_leaves_nothing_behind,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_link_to_a_file_stays_a_link,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(test_dangling_link_creates_nothing_elsewhere,
						empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_root_does_not_write_through_another_users_link_or_fifo,
			empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_swapping_the_folder_for_a_link_redirects_nothing, empty_folder_enter,
			empty_folder_leave),
		cmocka_unit_test(test_a_pipe_is_reached_by_its_descriptors_name),
		cmocka_unit_test(test_failed_write_is_reported_by_the_commit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
