#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "record/pace/pace.h"

#define STEP_NS (100 * NS_PER_MS)

/* A second of many short waits, on CPUs that are not busy. Returns the stretch after it. */
static uint32_t steer_a_second(struct pace *pace, uint64_t lock_ns_a_step)
{
	static uint32_t shift;

	pace->headroom.used_count = 1;
	for (int step = 0; step < 10; step++) {
		pace->brief.records = 300;
		pace->runtime_lock_ns = lock_ns_a_step;
		shift = pace_steer_stretch(pace, STEP_NS, shift);
	}
	return shift;
}

static void test_short_waits_are_sparse_only_while_a_runtimes_lock_is_contended(void **state)
{
	struct pace pace;

	(void)state;
	pace_init(&pace, 10000, true);
	assert_int_equal(steer_a_second(&pace, STEP_NS / 100), 0);
	assert_int_equal(steer_a_second(&pace, STEP_NS / 4), 4);
	steer_a_second(&pace, 0);
	assert_int_equal(steer_a_second(&pace, 0), 0);
	pace_deinit(&pace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_short_waits_are_sparse_only_while_a_runtimes_lock_is_contended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
