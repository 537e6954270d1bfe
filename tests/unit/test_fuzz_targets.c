/* Keeps the fuzz targets working, and what they once found mended. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "fuzz/fuzz.h"

static void test_every_seed_gives_an_answer(void **state)
{
	(void)state;
	assert_true(fuzz_targets_end - fuzz_targets_begin > 0);
	registry_for_each(target, fuzz_targets) {
		_cleanup_(fuzz_inputs_deinit) fuzz_inputs seeds = {};

		(*target)->add_seeds(&seeds);
		assert_true(seeds.count > 0);
		vec_for_each(seed, &seeds)
			if (!(*target)->run(seed->items, seed->count))
				fail_msg("%s: seed %td", (*target)->name, seed - seeds.items);
	}
}

/* A target aborts, or a sanitizer does, if the fault is back. */
static void test_inputs_that_once_did_harm_do_none(void **state)
{
	size_t count = 0;

	(void)state;
	registry_for_each(target, fuzz_targets) {
		_cleanup_(fuzz_inputs_deinit) fuzz_inputs inputs = {};

		count += fuzz_add_regressions(&inputs, *target);
		vec_for_each(input, &inputs)
			(*target)->run(input->items, input->count);
	}
	assert_true(count > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_seed_gives_an_answer),
		cmocka_unit_test(test_inputs_that_once_did_harm_do_none),
	};

	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
