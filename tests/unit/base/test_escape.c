#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/escape.h"

/* Checks both the copying and the writing function. */
static void assert_escaped(const char *text, enum escape_style style, const char *expected)
{
	_cleanup_free_ char *copy = escape_copy(text, style);
	_cleanup_free_ char *written = NULL;
	size_t size;
	FILE *out = open_memstream(&written, &size);

	escape_write(out, text, style);
	fclose(out);
	assert_string_equal(copy, expected);
	assert_string_equal(written, expected);
}

static void test_ordinary_text_of_any_script_is_unchanged(void **state)
{
	(void)state;
	assert_escaped("", ESCAPE_TEXT, "");
	assert_escaped("f<a>; \"é\" 待つ 🕰", ESCAPE_TEXT, "f<a>; \"é\" 待つ 🕰");
}

static void test_nothing_that_acts_on_a_terminal_survives(void **state)
{
	const char right_to_left[] = { '\xe2', '\x80', '\xae', '\0' };

	(void)state;
	assert_escaped("a\nb\r\x1b[2J\x7f", ESCAPE_TEXT, "a\\x0ab\\x0d\\x1b[2J\\x7f");
	assert_escaped("\xc2\x9b", ESCAPE_TEXT, "\\xc2\\x9b");
	assert_escaped(right_to_left, ESCAPE_TEXT, "\\xe2\\x80\\xae");
}

static void test_invalid_utf8_is_written_byte_by_byte(void **state)
{
	(void)state;
	assert_escaped("\xff", ESCAPE_TEXT, "\\xff");
	assert_escaped("cut \xe5\xbe", ESCAPE_TEXT, "cut \\xe5\\xbe");
	assert_escaped("\xc0\xbc", ESCAPE_XML, "\\xc0\\xbc");                    /* overlong '<' */
	assert_escaped("\xed\xa0\x80", ESCAPE_TEXT, "\\xed\\xa0\\x80");          /* a surrogate */
	assert_escaped("\xf4\x90\x80\x80", ESCAPE_TEXT, "\\xf4\\x90\\x80\\x80"); /* too high */
}

static void test_folded_frame_stays_one_frame(void **state)
{
	(void)state;
	assert_escaped("a;b\nc", ESCAPE_FOLDED, "a:b\\x0ac");
}

static void test_markup_stays_text_in_xml(void **state)
{
	(void)state;
	assert_escaped("</a>&\"';", ESCAPE_XML, "&lt;/a&gt;&amp;&quot;&#39;;");
}

static void test_any_two_bytes_give_valid_utf8_without_controls(void **state)
{
	(void)state;
	for (int pair = 0; pair <= UINT16_MAX; pair++) {
		_cleanup_free_ char *safe =
			escape_copy((char[]){ (char)(pair >> 8), (char)pair, '\0' }, ESCAPE_TEXT);
		uint32_t character;

		for (size_t at = 0, length; safe[at]; at += length) {
			length = utf8_decode(safe + at, &character);
			assert_int_not_equal(length, 0);
			assert_true(character >= ' ' && (character < 0x7f || character > 0x9f));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ordinary_text_of_any_script_is_unchanged),
		cmocka_unit_test(test_nothing_that_acts_on_a_terminal_survives),
		cmocka_unit_test(test_invalid_utf8_is_written_byte_by_byte),
		cmocka_unit_test(test_folded_frame_stays_one_frame),
		cmocka_unit_test(test_markup_stays_text_in_xml),
		cmocka_unit_test(test_any_two_bytes_give_valid_utf8_without_controls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
