#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/units.h"

static void assert_usage_error(struct error *error, const char *option)
{
	assert_non_null(error);
	assert_true(error->usage);
	assert_memory_equal(error->message, option, strlen(option));
	error_destroy(error);
}

static void test_durations_take_a_unit_or_the_default_one(void **state)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "7ns", 7 },
		{ "250us", 250000 },
		{ "250µs", 250000 },
		{ "10 ms", 10000000 },
		{ "1.5s", 1500000000 },
		{ ".25", 250000000 },
		{ "2m", 120000000000 },
		{ "1h", 3600000000000 },
		{ "0", 0 },
		{ "1m30s", 90000000000 },
		{ "1H 1Min 0.5s", 3660500000000 },
		{ " 5 seconds\r\n", 5000000000 },
		{ "1d", 86400000000000 },
		{ "2\u03bcs", 2000 },
	};
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(parse_duration("-d", cases[i].text, NS_PER_S, &ns));
		assert_int_equal(ns, cases[i].ns);
	}
}

static void test_what_is_no_duration_is_a_usage_error(void **state)
{
	static const char *const cases[] = {
		"",      "abc", "-1",  "+1",   "1 2", "1m30", "30s1m",     "1s1s",         "1,5s",
		"1.2.3", ".",   "1e3", "0x10", "inf", "nan",  "5 parsecs", "99999999999h",
	};
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_usage_error(parse_duration("-d", cases[i], NS_PER_S, &ns), "-d");
}

static void test_only_zero_may_lack_a_unit_where_there_is_no_default(void **state)
{
	uint64_t ns = 1;

	(void)state;
	assert_usage_error(parse_duration("--threshold", "5", 0, &ns), "--threshold");
	assert_null(parse_duration("--threshold", "0", 0, &ns));
	assert_int_equal(ns, 0);
}

static void test_sizes_count_in_powers_of_1024(void **state)
{
	uint64_t bytes;

	(void)state;
	assert_null(parse_size("size", "4096", &bytes));
	assert_int_equal(bytes, 4096);
	assert_null(parse_size("size", "64k", &bytes));
	assert_int_equal(bytes, 65536);
	assert_null(parse_size("size", "1.5MiB", &bytes));
	assert_int_equal(bytes, 1572864);
	assert_usage_error(parse_size("size", "8 parsecs", &bytes), "size");
}

static void test_numbers_are_whole_and_within_bounds(void **state)
{
	static const char *const refused[] = { "", "0", "11", "-1", "1.0", "1x", "1 2", " -1" };
	uint64_t number;

	(void)state;
	assert_null(parse_number("-p", " 10\n", 1, 10, &number));
	assert_int_equal(number, 10);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_usage_error(parse_number("-p", refused[i], 1, 10, &number), "-p");
	assert_usage_error(parse_number("-p", "18446744073709551616", 0, UINT64_MAX, &number),
			   "-p");
}

static void test_amounts_are_printed_in_the_unit_that_fits(void **state)
{
	(void)state;
	assert_string_equal(format_duration(0).text, "0 ns");
	assert_string_equal(format_duration(250000).text, "250 us");
	assert_string_equal(format_duration(31000000).text, "31 ms");
	assert_string_equal(format_duration(999999999).text, "1.0 s");
	assert_string_equal(format_duration(8600000000).text, "8.6 s");
	assert_string_equal(format_duration(UINT64_MAX).text, "18446744074 s");
	assert_string_equal(format_size(65536).text, "64 KiB");
	assert_string_equal(format_size(1572864).text, "1.5 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_durations_take_a_unit_or_the_default_one),
		cmocka_unit_test(test_what_is_no_duration_is_a_usage_error),
		cmocka_unit_test(test_only_zero_may_lack_a_unit_where_there_is_no_default),
		cmocka_unit_test(test_sizes_count_in_powers_of_1024),
		cmocka_unit_test(test_numbers_are_whole_and_within_bounds),
		cmocka_unit_test(test_amounts_are_printed_in_the_unit_that_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
