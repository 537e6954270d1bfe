#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "diff/names.h"

static void assert_frame_name(const struct same_builds *builds, enum frame_kind kind,
			      const char *name, const char *expected)
{
	const struct capture_frame frame = { .kind = kind, .name = name, .module = "app" };
	_cleanup_free_ char *stable = stable_frame_name(builds, &frame);

	assert_string_equal(stable, expected);
}

static void test_what_a_compiler_adds_to_a_name_is_dropped(void **state)
{
	static const char *const cases[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.constprop.12.isra.0.cold", "parse" },
		{ "parse.part.0.lto_priv.1", "parse" },
		{ "parse.llvm.1234567890123", "parse" },
		{ "Db::get(int) [clone .isra.0] [clone .cold]", "Db::get(int)" },
		{ "shop::run::h0123456789abcdef", "shop::run" },
		{ "std[8f3a9c1b2d4e5f60]::thread::sleep", "std::thread::sleep" },
		{ "f [clone .cut", "f" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_frame_name(&(struct same_builds){}, FRAME_NATIVE, cases[i][0], cases[i][1]);
}

static void test_names_that_only_look_so_are_kept(void **state)
{
	static const char *const names[] = {
		"main.partition", "main.cold.func1", "main.main.func2", "hash::hab", "sha256",
		"f(char[16])",    "[truncated]",     ".cold",           "",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_frame_name(&(struct same_builds){}, FRAME_NATIVE, names[i], names[i]);
}

static void test_an_offset_counts_only_within_one_build(void **state)
{
	_cleanup_(same_builds_deinit) struct same_builds builds = {};

	(void)state;
	assert_frame_name(&builds, FRAME_NATIVE, "app+0x4f0", "app+0x?");
	intern_text(&builds.modules, "app");
	assert_frame_name(&builds, FRAME_NATIVE, "app+0x4f0", "app+0x4f0");
}

static void test_jit_names_lose_their_tier_position_and_address(void **state)
{
	const struct same_builds builds = {};

	(void)state;
	assert_frame_name(&builds, FRAME_JIT, "JS:*serve /app/a.js:12:3", "JS:serve /app/a.js");
	assert_frame_name(&builds, FRAME_JIT, "Shop$$Lambda$14/0x0000000800c03000.run()",
			  "Shop$$Lambda/0x?.run()");
}

static void test_resources_keep_only_what_a_restart_keeps(void **state)
{
	static const char *const cases[][2] = {
		{ "0x55d0c0de0040", "0x?" },         { "lock12", "lock12" },
		{ "10.0.0.7:5432", "N.N.N.N:5432" }, { "127.0.0.1:41234", "N.N.N.N:N" },
		{ "pipe:[81234]", "pipe:[N]" },      { "pricer (pid 4122)", "pricer (pid N)" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_free_ char *stable = stable_resource(cases[i][0]);

		assert_string_equal(stable, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_a_compiler_adds_to_a_name_is_dropped),
		cmocka_unit_test(test_names_that_only_look_so_are_kept),
		cmocka_unit_test(test_an_offset_counts_only_within_one_build),
		cmocka_unit_test(test_jit_names_lose_their_tier_position_and_address),
		cmocka_unit_test(test_resources_keep_only_what_a_restart_keeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
