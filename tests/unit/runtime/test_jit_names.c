#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unwind/jit_frames.h"

static void test_jit_names_are_shortened_to_the_function(void **state)
{
	static const struct {
		const char *raw;
		struct jit_name name;
	} cases[] = {
		{ "JS:*handle /srv/my app/a.js:10:20", { "handle", "/srv/my app/a.js", 10 } },
		{ "LazyCompile:~get size node:fs:7", { "get size", "node:fs", 7 } },
		{ "JS:^ /srv/a.js:3:1", { "(anonymous a.js:3)", "/srv/a.js", 3 } },
		{ "JS:*'open a.js:1:1", { "open", "a.js", 1 } },
		{ "JS:o+open a.js:1:1", { "open", "a.js", 1 } },
		{ "JS:open a.js:1:1", { "open", "a.js", 1 } },
		{ "JS:", { .function = "(anonymous)" } },
		{ "void shop.Cart.add(int, java.lang.String)", { .function = "shop.Cart.add" } },
		{ "StubRoutines (1)", { .function = "StubRoutines (1)" } },
		{ "void [App] Cart::Add(int32)[Optimized]", { .function = "Cart::Add" } },
		{ "instance uint8[] [App] Shop.Cart::.ctor(class [Lib]Shop.Item[] ,int32)",
		  { .function = "Shop.Cart::.ctor" } },
		{ "class [Lib]Shop.Item [Lib] List`1[System.__Canon]::Pop()[QuickJitted]",
		  { .function = "List`1[System.__Canon]::Pop" } },
		{ "stub CreateHelper<DynamicHelper>",
		  { .function = "stub CreateHelper<DynamicHelper>" } },
		{ "Cart::operator[] (int)", { .function = "Cart::operator[] (int)" } },
	};
	_cleanup_(arena_deinit) struct arena arena = {};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct jit_name name = jit_name_parse(cases[i].raw, &arena);

		assert_string_equal(name.function, cases[i].name.function);
		assert_string_equal(name.file ?: "", cases[i].name.file ?: "");
		assert_int_equal(name.line, cases[i].name.line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_jit_names_are_shortened_to_the_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
