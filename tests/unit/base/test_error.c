#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/command.h"

static void test_error_from_errno_appends_the_reason(void **state)
{
	errno = ENOENT;

	_cleanup_error_ struct error *error = error_from_errno("cannot open %s", "x");
	_cleanup_error_ struct error *negative = error_from_code(-EPERM, "cannot load");

	(void)state;
	assert_string_equal(error->message, "cannot open x: no such file or directory");
	assert_int_equal(error->code, ENOENT);
	assert_int_equal(negative->code, EPERM);
}

static void test_wrapping_adds_context_and_keeps_the_rest(void **state)
{
	_cleanup_error_ struct error *error =
		error_wrap(error_hint(error_usage("bad"), "try %d", 2), "line %d", 3);

	(void)state;
	assert_string_equal(error->message, "line 3: bad");
	assert_string_equal(error->hint, "try 2");
	assert_true(error->usage);
	assert_null(error_wrap(NULL, "no error"));
}

static void test_new_hint_may_quote_the_old_one(void **state)
{
	_cleanup_error_ struct error *error = error_hint(error_new("bad"), "this");

	(void)state;
	error = error_hint(error, "%s, or that", error->hint);
	assert_string_equal(error->hint, "this, or that");
}

static void assert_refused_as(char *word, const char *message)
{
	static const struct option options[] = { { "output", required_argument, NULL, 'o' }, {} };
	char *argv[] = { "record", word, NULL };

	optind = 0;

	_cleanup_error_ struct error *error =
		command_bad_option("record", getopt_long(2, argv, ":o:", options, NULL), argv);

	assert_string_equal(error->message, message);
	assert_string_equal(error->hint, "see `wallprof record --help`");
	assert_true(error->usage);
}

static void test_bad_option_is_named_as_it_was_typed(void **state)
{
	(void)state;
	assert_refused_as("-x", "unknown option -x");
	assert_refused_as("-xy", "unknown option -x");
	assert_refused_as("--nonsense", "unknown option --nonsense");
	assert_refused_as("-o", "-o needs a value");
	assert_refused_as("--output", "--output needs a value");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_error_from_errno_appends_the_reason),
		cmocka_unit_test(test_wrapping_adds_context_and_keeps_the_rest),
		cmocka_unit_test(test_new_hint_may_quote_the_old_one),
		cmocka_unit_test(test_bad_option_is_named_as_it_was_typed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
