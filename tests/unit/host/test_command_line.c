#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "host/command_line.h"

/* '|' parts the words. */
static void assert_abridged(const char *words, const char *expected)
{
	_cleanup_free_ char *raw = xasprintf("%s|", words);
	size_t size = strlen(raw);

	for (size_t i = 0; i < size; i++)
		if (raw[i] == '|')
			raw[i] = '\0';

	_cleanup_free_ char *line = command_line_abridge(raw, size);

	assert_string_equal(line, expected);
}

static void test_what_names_a_step_is_kept(void **state)
{
	(void)state;
	assert_abridged("/usr/bin/cc|-c|src/main.c|-o|out/main.o", "cc -c main.c -o main.o");
	assert_abridged("git|fetch|--depth|1", "git fetch --depth ...");
	assert_abridged("sleep|0.5", "sleep 0.5");
	assert_abridged("make|-j8", "make -j8");
	assert_abridged("curl|https://[::1]:8443", "curl https://[::1]:8443");
}

static void test_values_and_credentials_are_left_out(void **state)
{
	(void)state;
	assert_abridged("mysql|-phunter|-p|hunter|--password=hunter",
			"mysql -p... -p ... --password=...");
	assert_abridged("tool|--token|hunter.txt|--key|-hunter", "tool --token ... --key ...");
	assert_abridged("env|SECRET=hunter.c|a|b", "env ...");
	assert_abridged("echo|hunter", "echo ...");
	assert_abridged("mkpasswd|hunter", "mkpasswd ...");
	assert_abridged("unlock|1234", "unlock ...");
	assert_abridged("sh|-c|curl -u a:hunter x.sh", "sh -c ...");
	assert_abridged("curl|-H|Authorization: hunter|--hunter2", "curl -H ...");
}

static void test_a_url_keeps_only_its_host(void **state)
{
	(void)state;
	assert_abridged("curl|https://me:hunter@host/hook/hunter?a=hunter",
			"curl https://host/...");
	assert_abridged("curl|https://me:hun/ter@host", "curl ...");
	assert_abridged("curl|http://host?mail=me@hunter", "curl ...");
	assert_abridged("psql|postgres://host;password=hunter", "psql ...");
}

static void test_a_title_or_a_word_that_was_cut_off_is_not_kept(void **state)
{
	(void)state;
	static const char cut[] = "curl\0https://me:hunter";
	_cleanup_free_ char *line = command_line_abridge(cut, sizeof(cut) - 1);

	assert_string_equal(line, "curl ...");
	assert_abridged("server: user hunter", "");
	assert_abridged("worker --secret a/hunter", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_names_a_step_is_kept),
		cmocka_unit_test(test_values_and_credentials_are_left_out),
		cmocka_unit_test(test_a_url_keeps_only_its_host),
		cmocka_unit_test(test_a_title_or_a_word_that_was_cut_off_is_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
