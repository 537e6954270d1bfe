#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cursor.h"

#define OVER(literal) cursor_over(literal, sizeof(literal) - 1)

static void test_numbers_are_read_in_turn_at_any_alignment(void **state)
{
	struct cursor cursor = OVER("\1\2\0\3\0\0\0\4\0\0\0\0\0\0\x80");

	(void)state;
	assert_int_equal(cursor_u8(&cursor), 1);
	assert_int_equal(cursor_u16(&cursor), 2);
	assert_int_equal(cursor_u32(&cursor), 3);
	assert_int_equal(cursor_u64(&cursor), 0x8000000000000004);
	assert_int_equal(cursor_left(&cursor), 0);
	assert_false(cursor.failed);
}

static void test_read_past_the_end_gives_zero_and_fails_for_good(void **state)
{
	struct cursor cursor = OVER("\1\2\3");

	(void)state;
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_true(cursor.failed);
	assert_false(cursor_seek(&cursor, 0));
	assert_int_equal(cursor_u8(&cursor), 0);
}

static void test_huge_sizes_and_offsets_do_not_wrap(void **state)
{
	struct cursor taking = OVER("abc"), seeking = taking;

	(void)state;
	assert_non_null(cursor_take(&taking, 1));
	assert_null(cursor_take(&taking, UINT64_MAX));
	assert_true(cursor_seek(&seeking, 3));
	assert_false(cursor_seek(&seeking, UINT64_MAX));
}

static void test_leb128_is_decoded_with_and_without_sign(void **state)
{
	struct cursor cursor = OVER("\xe5\x8e\x26"
				    "\xc0\xbb\x78"
				    "\x3f"
				    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");

	(void)state;
	assert_int_equal(cursor_uleb(&cursor), 624485);
	assert_int_equal(cursor_sleb(&cursor), -123456);
	assert_int_equal(cursor_sleb(&cursor), 63);
	assert_int_equal(cursor_uleb(&cursor), UINT64_MAX);
	assert_false(cursor.failed);
}

static void test_leb128_that_never_ends_fails(void **state)
{
	struct cursor cut = OVER("\x80\x80");
	struct cursor overlong = OVER("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");

	(void)state;
	cursor_uleb(&cut);
	cursor_uleb(&overlong);
	assert_true(cut.failed && overlong.failed);
}

static void test_string_must_end_within_the_bytes(void **state)
{
	struct cursor cursor = OVER("one\0\0two"), empty = cursor_over(NULL, 0);

	(void)state;
	assert_string_equal(cursor_string(&cursor), "one");
	assert_string_equal(cursor_string(&cursor), "");
	assert_null(cursor_string(&cursor));
	assert_null(cursor_string(&empty));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_are_read_in_turn_at_any_alignment),
		cmocka_unit_test(test_read_past_the_end_gives_zero_and_fails_for_good),
		cmocka_unit_test(test_huge_sizes_and_offsets_do_not_wrap),
		cmocka_unit_test(test_leb128_is_decoded_with_and_without_sign),
		cmocka_unit_test(test_leb128_that_never_ends_fails),
		cmocka_unit_test(test_string_must_end_within_the_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
