#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/error.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_error_from_errno_appends_the_reason),
		cmocka_unit_test(test_wrapping_adds_context_and_keeps_the_rest),
		cmocka_unit_test(test_new_hint_may_quote_the_old_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
