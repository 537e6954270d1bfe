#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "record/pace/governor.h"

enum {
	BUDGET = 10000,
	STEP_MS = 100
};

/* Runs a load whose rate of records halves with each doubling of the threshold. */
static uint32_t run_load(struct governor *governor, uint32_t shift, uint64_t rate, int steps)
{
	for (int i = 0; i < steps; i++) {
		governor->records += (double)(rate >> shift) * STEP_MS / 1000;
		shift = governor_steer(governor, STEP_MS * NS_PER_MS, shift);
	}
	return shift;
}

static void test_a_load_within_the_budget_keeps_the_threshold(void **state)
{
	(void)state;
	assert_int_equal(
		run_load(&(struct governor){ .max_rate = BUDGET, .max_shift = 8 }, 0, BUDGET, 100),
		0);
}

static void test_one_burst_keeps_the_threshold(void **state)
{
	(void)state;
	assert_int_equal(run_load(&(struct governor){ .max_rate = BUDGET, .max_shift = 8 }, 0,
				  9 * BUDGET, 1),
			 0);
}

static void test_a_storm_raises_the_threshold_just_enough_and_calm_lowers_it(void **state)
{
	struct governor governor = { .max_rate = BUDGET, .max_shift = 8 };

	(void)state;
	assert_int_equal(run_load(&governor, 0, 30 * BUDGET, 1), 5);
	assert_int_equal(run_load(&governor, 5, 30 * BUDGET, 50), 5);
	assert_int_equal(run_load(&governor, 5, BUDGET / 10, 5), 0);
}

static void test_no_load_raises_it_past_its_limit(void **state)
{
	struct governor governor = { .max_rate = BUDGET, .max_shift = 2 };

	(void)state;
	assert_int_equal(run_load(&governor, 0, 30 * BUDGET, 50), 2);
}

static void test_a_budget_of_less_than_a_record_a_step_is_kept(void **state)
{
	struct governor governor = { .max_rate = 2, .max_shift = 16 };
	uint32_t shift = 0;
	double due = 0, sent = 0;

	(void)state;
	for (int step = 0; step < 3000; step++) {
		due += 100.0 / (1 << shift);
		governor.records += (double)(uint64_t)(due - sent);
		sent = (double)(uint64_t)due;
		shift = governor_steer(&governor, STEP_MS * NS_PER_MS, shift);
	}
	assert_in_range((uint64_t)sent, 300, 100 + 2 * 300 + 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_load_within_the_budget_keeps_the_threshold),
		cmocka_unit_test(test_one_burst_keeps_the_threshold),
		cmocka_unit_test(test_a_storm_raises_the_threshold_just_enough_and_calm_lowers_it),
		cmocka_unit_test(test_a_budget_of_less_than_a_record_a_step_is_kept),
		cmocka_unit_test(test_no_load_raises_it_past_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
