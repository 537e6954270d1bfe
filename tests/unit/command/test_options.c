#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "command/groups.h"

struct values {
	struct target target;
	const char *output, *file;
	char **command;
	unsigned int json;
};

static void values_deinit(struct values *values)
{
	target_deinit(&values->target);
}

static struct error *parse(struct values *values, char **argv)
{
	_cleanup_(command_line_deinit) struct command_line line = { .name = argv[0], .argv = argv };
	const struct command_option rows[] = {
		{ ARGUMENT("FILE", ""), .text = &values->file },
		{ OPTION('o', "output", "FILE", ""), .text = &values->output, .once = true },
		{ OPTION(0, "format", "F", ""), .choices = text_or_json, .choice = &values->json },
		{ OPTION(0, "", "COMMAND...", ""), .rest = &values->command },
		{},
	};

	while (argv[line.argc])
		line.argc++;
	options_add_target(&line, &values->target);
	return options_parse(&line, rows);
}

#define WORDS(...) ((char *[]){ "record", __VA_ARGS__, NULL })

static void assert_refused(char **argv, const char *message, const char *hint)
{
	_cleanup_(values_deinit) struct values values = {};
	_cleanup_error_ struct error *error = parse(&values, argv);

	assert_non_null(error);
	assert_string_equal(error->message, message);
	assert_string_equal(error->hint, hint);
	assert_true(error->usage);
}

static void test_bad_option_is_named_as_it_was_typed(void **state)
{
	const char *help = "see `wallprof record --help`";

	(void)state;
	assert_refused(WORDS("-x"), "unknown option -x", help);
	assert_refused(WORDS("-xy"), "unknown option -x", help);
	assert_refused(WORDS("--nonsense"), "unknown option --nonsense", help);
	assert_refused(WORDS("-o"), "-o needs a value", help);
	assert_refused(WORDS("--output"), "--output needs a value", help);
	assert_refused(WORDS("a", "b"), "unexpected argument 'b'", help);
	assert_refused(WORDS("-oa", "-ob"), "-o can be given only once", "keep one");
	assert_refused(WORDS("--format=x"), "--format: unknown format 'x'", "give text or json");
}

static void test_ids_arguments_and_the_command_find_their_places(void **state)
{
	_cleanup_(values_deinit) struct values values = {};
	char **argv = WORDS("-p", "1,2", "3", "file", "--format", "JSON", "--", "ls", "--help");

	(void)state;
	assert_null(parse(&values, argv));
	assert_int_equal(values.target.ids.count, 3);
	assert_string_equal(values.file, "file");
	assert_int_equal(values.json, 1);
	assert_ptr_equal(values.command, argv + 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bad_option_is_named_as_it_was_typed),
		cmocka_unit_test(test_ids_arguments_and_the_command_find_their_places),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
