#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/units.h"
#include "symbols/perf_map.h"

static int fd;
static struct perf_map *map;

static int create_map(void **state)
{
	(void)state;
	fd = file_from_bytes("", 0);
	map = perf_map_create(fd);
	return 0;
}

static int destroy_map(void **state)
{
	(void)state;
	perf_map_destroy(map);
	return 0;
}

static void append(const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	perf_map_refresh(map);
}

/* "" stands for no name. */
static void expect(uint64_t address, const char *expected)
{
	const struct perf_map_entry *entry = perf_map_find(map, address);
	_cleanup_free_ char *name = entry ? perf_map_name(map, entry) : NULL;

	assert_string_equal(name ?: "", expected);
}

static void test_a_name_holds_only_within_its_size(void **state)
{
	(void)state;
	append("1000 10 first one\n0x0000000000005000 0x9000 large\r\n");
	expect(0xfff, "");
	expect(0x1000, "first one");
	expect(0x100f, "first one");
	expect(0x1010, "");
	expect(0xdfff, "large");
}

static void test_later_entries_override_earlier_ones(void **state)
{
	(void)state;
	append("1000 100 old\n");
	append("1040 10 new\n");
	expect(0x1000, "old");
	expect(0x1044, "new");
}

static void test_an_unfinished_line_waits_for_its_end(void **state)
{
	(void)state;
	append("1000 10 hal");
	expect(0x1000, "");
	append("f\n");
	expect(0x1000, "half");
}

static void test_a_rewritten_map_is_read_afresh(void **state)
{
	(void)state;
	append("1000 10 old\n");
	lseek(fd, 0, SEEK_SET);
	append("2000 10 new\n3000 10 newer\n");
	expect(0x1000, "");
	expect(0x2000, "new");
	assert_int_equal(ftruncate(fd, 0), 0);
	expect(0x3000, "");
}

static void test_malformed_and_endless_lines_are_skipped(void **state)
{
	static char endless[100000];

	(void)state;
	memset(endless, 'a', sizeof(endless) - 1);
	append("\nzz 10 a\n1000\n1000 10\n1000 0 a\n1000 ffffffffffff a\nffffffffffffffff 10 a\n");
	append(endless);
	append(" 10 tail\n2000 10 good\n");
	expect(0x1000, "");
	expect(UINT64_MAX, "");
	expect(0x2000, "good");
}

static void test_of_too_many_entries_the_newest_are_kept(void **state)
{
	_cleanup_fclose_ FILE *file = fdopen(dup(fd), "w");
	const int last = PERF_MAP_MAX_ENTRIES + 10;

	(void)state;
	for (int i = 1; i <= last; i++)
		fprintf(file, "%x 40 %s\n", i * 64, i == last ? "last" : "f");
	fflush(file);
	while (!perf_map_find(map, last * 64UL))
		perf_map_refresh(map);
	assert_true(perf_map_overflowed(map));
	expect(64, "");
	expect(last * 64UL, "last");
}

static void test_of_a_huge_file_only_the_end_is_read(void **state)
{
	(void)state;
	append("1000 10 first\n");
	lseek(fd, (off_t)(1024 * 1024 * MIB), SEEK_SET);
	append("\n2000 10 last\n");
	assert_true(perf_map_overflowed(map));
	expect(0x1000, "");
	expect(0x2000, "last");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_a_name_holds_only_within_its_size, create_map,
						destroy_map),
		cmocka_unit_test_setup_teardown(test_later_entries_override_earlier_ones,
						create_map, destroy_map),
		cmocka_unit_test_setup_teardown(test_an_unfinished_line_waits_for_its_end,
						create_map, destroy_map),
		cmocka_unit_test_setup_teardown(test_a_rewritten_map_is_read_afresh, create_map,
						destroy_map),
		cmocka_unit_test_setup_teardown(test_malformed_and_endless_lines_are_skipped,
						create_map, destroy_map),
		cmocka_unit_test_setup_teardown(test_of_too_many_entries_the_newest_are_kept,
						create_map, destroy_map),
		cmocka_unit_test_setup_teardown(test_of_a_huge_file_only_the_end_is_read,
						create_map, destroy_map),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
