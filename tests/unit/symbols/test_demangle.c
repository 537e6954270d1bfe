#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "symbols/demangle.h"

static void expect(const char *symbol, const char *expected)
{
	_cleanup_free_ char *name = demangle_symbol(symbol);

	assert_string_equal(name, expected);
}

static void test_cpp_loses_its_parameters_and_return_type(void **state)
{
	(void)state;
	expect("_Z16dispatch_command19enum_server_commandP3THDPcjb", "dispatch_command");
	expect("_ZNSt6vectorIiSaIiEE9push_backERKi",
	       "std::vector<int, std::allocator<int> >::push_back");
	expect("_Z3maxIiET_S0_S0_", "max<int>");
	expect("_ZNK4shop4CartclEv", "shop::Cart::operator()");
}

static void test_rust_loses_its_hashes(void **state)
{
	(void)state;
	expect("_ZN4core3ptr13drop_in_place17h1f2e3d4c5b6a7988E", "core::ptr::drop_in_place");
	expect("_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.77",
	       "std::rt::lang_start::{{closure}}");
	expect("_RNvNtCs1234_4shop5stock7reserve", "shop::stock::reserve");
}

static void test_rust_escapes_beyond_ascii_become_their_letters(void **state)
{
	(void)state;
	expect("_ZN4shop14gr$uf6$$udf$en17h0123456789abcdefE", "shop::größen");
	expect("_ZN4shop28_$LT$a..$u4e2d$..b$GT$$u1b$x17h0123456789abcdefE",
	       "shop::<a::中::b>$u1b$x");
}

static void test_clones_merge_with_their_function(void **state)
{
	(void)state;
	expect("finish_task_switch.isra.0", "finish_task_switch");
	expect("parse.constprop.0.cold", "parse");
	expect("_ZN4shop3runEv.cold", "shop::run");
	expect("__GI___lll_lock_wait", "__lll_lock_wait");
}

static void test_other_names_are_kept(void **state)
{
	static const char *const names[] = { "main.part", "mime.part.Read", "_Z", "_Rnonsense",
					     "__GI_",     ".cold",          "" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		expect(names[i], names[i]);
}

/* Each template argument names the one before it twice, so the whole has 2^30 parts. */
static void test_a_symbol_that_expands_without_end_is_cut(void **state)
{
	char symbol[1024] = "_Z1fI1AIiiE";

	(void)state;
	for (int i = 1; i < 31; i++) {
		char digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
		size_t length = strlen(symbol);

		snprintf(symbol + length, sizeof(symbol) - length, "S0_IS%c_S%c_E%s", digit, digit,
			 i == 30 ? "Evv" : "");
	}

	_cleanup_free_ char *name = demangle_symbol(symbol);

	assert_int_equal(strlen(name), 1024 + strlen("..."));
	assert_memory_equal(name, "f<A<int, int>, ", 15);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpp_loses_its_parameters_and_return_type),
		cmocka_unit_test(test_rust_loses_its_hashes),
		cmocka_unit_test(test_rust_escapes_beyond_ascii_become_their_letters),
		cmocka_unit_test(test_clones_merge_with_their_function),
		cmocka_unit_test(test_other_names_are_kept),
		cmocka_unit_test(test_a_symbol_that_expands_without_end_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
