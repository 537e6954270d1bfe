#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/python/lines.h"
#include "runtime/python/objects.h"

#define ENTRY(kind, units) (0x80 | (kind) << 3 | ((units)-1))

/* clang-format off */
static const uint8_t table[] = {
	ENTRY(0, 1), 0x11,                 /* the same line */
	ENTRY(12, 2), 4, 9,                /* two lines on */
	ENTRY(14, 1), 0x48, 0x03, 0, 1, 1, /* 100 lines on */
	ENTRY(15, 1),                      /* no line */
	ENTRY(13, 8), 0x07,                /* three lines back */
};
/* clang-format on */

static uint32_t line_at(size_t size, bool cut, int32_t offset)
{
	return python_line(&(struct python_lines){ table, size, 10, LINES_WITH_COLUMNS, cut },
			   offset);
}

static void test_each_kind_of_entry_moves_the_line(void **state)
{
	static const struct {
		int32_t offset;
		uint32_t line;
	} expected[] = { { -2, 10 }, { 0, 10 },  { 2, 12 },   { 4, 12 },
			 { 6, 112 }, { 8, 112 }, { 10, 109 }, { 24, 109 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(line_at(sizeof(table), false, expected[i].offset),
				 expected[i].line);
}

static void test_a_table_that_ends_early_gives_its_last_line(void **state)
{
	(void)state;
	assert_int_equal(line_at(0, false, INT32_MAX), 10);
	assert_int_equal(line_at(6, false, INT32_MAX), 12);
}

static void test_past_the_cut_of_a_table_there_is_no_line(void **state)
{
	(void)state;
	assert_int_equal(line_at(6, true, 2), 12);
	assert_int_equal(line_at(6, true, 6), 0);
}

static void test_older_tables_move_the_line_after_or_before_their_instructions(void **state)
{
	static const uint8_t pairs[] = { 4, 1, 6, (uint8_t)-3 };
	const struct python_lines by_start = { pairs, sizeof(pairs), 10, LINES_BY_START, false };
	const struct python_lines by_length = { pairs, sizeof(pairs), 10, LINES_BY_LENGTH, false };

	(void)state;
	assert_int_equal(python_line(&by_start, 2), 10);
	assert_int_equal(python_line(&by_start, 4), 11);
	assert_int_equal(python_line(&by_start, 10), 8);
	assert_int_equal(python_line(&by_length, 2), 11);
	assert_int_equal(python_line(&by_length, 4), 8);
}

static void test_strings_of_every_width_become_utf8(void **state)
{
	const uint16_t narrow[] = { 'a', 0x7761 };
	const uint32_t wide[] = { 0x1f40d, 0, 0x110000 };
	char text[16];

	(void)state;
	python_text_to_utf8((const uint8_t *)"\xf6!", 2, 1, text);
	assert_string_equal(text, "\u00f6!");
	python_text_to_utf8((const uint8_t *)narrow, 2, 2, text);
	assert_string_equal(text, "a\u7761");
	python_text_to_utf8((const uint8_t *)wide, 3, 4, text);
	assert_string_equal(text, "\U0001f40d??");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_entry_moves_the_line),
		cmocka_unit_test(test_a_table_that_ends_early_gives_its_last_line),
		cmocka_unit_test(test_past_the_cut_of_a_table_there_is_no_line),
		cmocka_unit_test(
			test_older_tables_move_the_line_after_or_before_their_instructions),
		cmocka_unit_test(test_strings_of_every_width_become_utf8),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
