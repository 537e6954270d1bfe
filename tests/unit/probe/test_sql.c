#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "probe/db/sql.h"

static void expect(enum sql_dialect dialect, const char *text, const char *wanted)
{
	bool cut;
	_cleanup_free_ char *bare = sql_without_literals(text, dialect, &cut);
	_cleanup_free_ char *marked = xasprintf("%s%s", bare, cut ? " [cut]" : "");

	assert_string_equal(marked, wanted);
}

static void test_numbers_go_and_names_stay(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, "SELECT c1 FROM t2 WHERE a=1.5e-3 AND b = -7 AND c = $1;",
	       "SELECT c1 FROM t2 WHERE a=? AND b = ? AND c = $1");
	expect(SQL_POSTGRES, "SET a = a - 1, b = b + -2, c = .5",
	       "SET a = a - ?, b = b + ?, c = ?");
	expect(SQL_MYSQL, "SELECT 0xBEEF + x'ab' FROM `it's`", "SELECT ? + ? FROM `it's`");
}

static void test_each_dialect_has_its_own_quotes(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, "SELECT 'it''s' || 'c:\\dir' || E'a\\'b' AS \"Name\"",
	       "SELECT ? || ? || ? AS \"Name\"");
	expect(SQL_POSTGRES, "DO $x$ a $$ b $x$ AND $$ secret $$", "DO ? AND ?");
	expect(SQL_MYSQL, "SELECT 'a\\nb' = \"secret\"", "SELECT ? = ?");
}

static void test_text_stops_where_settings_decide_the_end_of_a_string(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, "SELECT 'a\\' secret ' FROM t", "SELECT ? [cut]");
	expect(SQL_POSTGRES, "SELECT E'a'\n'b\\' secret'", "SELECT ? ? [cut]");
	expect(SQL_MYSQL, "SELECT 'c:\\', ' secret'", "SELECT ? [cut]");
	expect(SQL_MYSQL, "SELECT 1 AS \"a\\\", '\" secret'", "SELECT ? AS ? [cut]");
	expect(SQL_MYSQL, "SELECT '\x95\\\\' secret'", "SELECT ? [cut]");
	expect(SQL_MYSQL, "SELECT `\x95``, ' secret`'", "SELECT [cut]");
	expect(SQL_MYSQL, "SELECT [it's], ' secret'", "SELECT [cut]");
	expect(SQL_MYSQL, "AS $$ secret $$", "AS ? [cut]");
	expect(SQL_MYSQL, "SET /*!50000 a = '*/ secret' */", "SET [cut]");
	expect(SQL_MYSQL, "SET /*!50000 a = 1 */ `名前` = 2", "SET `名前` = ?");
}

static void test_slips_of_syntax_reveal_no_literal(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, "SELECT \"a, 'secret'", "SELECT [cut]");
	expect(SQL_POSTGRES, "SELECT 1$$a secret$$", "SELECT ??");
	expect(SQL_POSTGRES, "-- a\rSELECT 'b\nsecret'", "SELECT ?");
	expect(SQL_MYSQL, "SELECT a --\1 secret", "SELECT a");
}

static void test_comments_and_blanks_go(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, " /* a /* b */ secret */ SELECT\n\t a -- secret\n, b", "SELECT a , b");
	expect(SQL_MYSQL, "SELECT a # secret\n FROM t /* /* */ WHERE b--1",
	       "SELECT a FROM t WHERE b-?");
}

static void test_lists_of_any_length_are_one_query(void **state)
{
	(void)state;
	expect(SQL_POSTGRES, "a IN (1,2)", "a IN (?, ...)");
	expect(SQL_POSTGRES, "a IN (1, -2, 'x' , 4)", "a IN (?, ...)");
	expect(SQL_MYSQL, "VALUES (1, 'a'), (2, 'b'),(3, 'c')", "VALUES (?, ...)");
	expect(SQL_MYSQL, "VALUES (1), (2)", "VALUES (?)");
}

static void test_no_cut_reveals_a_literal(void **state)
{
	const char *const texts[] = {
		[SQL_POSTGRES] = "a = 'ZZ''Z' /* Z */ AND b = E'Z\\'Z' AND c = $t$Z$t$ -- Z",
		[SQL_MYSQL] = "a = 'Z\\'Z' /* Z */ AND b = \"Z\\\"Z\" AND 1,1,1 # Z",
	};

	(void)state;
	for (enum sql_dialect dialect = 0; dialect < ARRAY_SIZE(texts); dialect++) {
		for (size_t length = 0; length <= strlen(texts[dialect]); length++) {
			_cleanup_free_ char *cut = xstrndup(texts[dialect], length);
			_cleanup_free_ char *bare =
				sql_without_literals(cut, dialect, &(bool){ false });

			assert_null(strchr(bare, 'Z'));
		}
	}
}

static void test_any_bytes_stay_within_bounds(void **state)
{
	static const char alphabet[] = "1,()'\"$-/*\\ e.a";

	(void)state;
	for (uint64_t seed = 1; seed < 50000; seed++) {
		_cleanup_free_ char *text = xcalloc(1, seed % 12 + 1);

		for (size_t i = 0; i < seed % 12; i++)
			text[i] = alphabet[hash_number(seed << 4 | i) % (sizeof(alphabet) - 1)];

		_cleanup_free_ char *bare =
			sql_without_literals(text, seed / 12 % 2, &(bool){ false });

		assert_true(strlen(bare) <= 2 * strlen(text));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_go_and_names_stay),
		cmocka_unit_test(test_each_dialect_has_its_own_quotes),
		cmocka_unit_test(test_text_stops_where_settings_decide_the_end_of_a_string),
		cmocka_unit_test(test_slips_of_syntax_reveal_no_literal),
		cmocka_unit_test(test_comments_and_blanks_go),
		cmocka_unit_test(test_lists_of_any_length_are_one_query),
		cmocka_unit_test(test_no_cut_reveals_a_literal),
		cmocka_unit_test(test_any_bytes_stay_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
