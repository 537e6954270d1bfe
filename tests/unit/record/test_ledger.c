/* Seeded property tests of the kernel side's ledger and sampler, compiled for the host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include <cmocka.h>

#include "base/map.h"
#include "base/units.h"
#include "bpf/ledger.h"

enum {
	SEEDS = 200
};

static uint64_t generator;

static uint64_t next_random(void)
{
	return hash_number(++generator);
}

static __u32 random_bits(void)
{
	return next_random() >> 32;
}

static void seed(uint64_t number)
{
	generator = number << 40;
}

static uint64_t overlap(uint64_t from, uint64_t to, uint64_t start, uint64_t end)
{
	from = from > start ? from : start;
	to = to < end ? to : end;
	return to > from ? to - from : 0;
}

static void test_a_window_holds_exactly_the_time_of_each_state_inside_it(void **state)
{
	(void)state;
	for (int number = 0; number < SEEDS; number++) {
		seed(number);

		uint64_t start = 1 + next_random() % (10 * NS_PER_S);
		uint64_t cut = start + 1 + next_random() % (10 * NS_PER_S);
		uint64_t longest = 1ULL << (24 + number % 12);
		uint64_t expected[STATE_COUNT] = {};
		struct ledger ledger = {};
		struct period closed;

		for (uint64_t now = 0;; ledger.state = next_random() % STATE_COUNT) {
			uint64_t before = now;

			now += next_random() % longest;
			expected[ledger.state] += overlap(before, now, start, cut);
			if (now >= start)
				ledger_skip_to(&ledger, start);
			if (now >= cut)
				break;
			ledger_charge(&ledger, ledger.state, now);
			assert_true(period_adds_up(&ledger.open));
		}
		ledger_cut(&ledger, cut, &closed);
		assert_int_equal(closed.start_ns, start);
		assert_int_equal(closed.end_ns, cut);
		assert_memory_equal(closed.state_ns, expected, sizeof(expected));
		assert_int_equal(ledger.open.start_ns, cut);
		assert_true(ledger.clipped);
	}
}

static void test_a_clock_read_out_of_order_adds_nothing(void **state)
{
	struct ledger ledger = {};

	(void)state;
	ledger_begin(&ledger, 1000);
	assert_int_equal(ledger_charge(&ledger, STATE_BLOCKED, 1500), 500);
	assert_int_equal(ledger_charge(&ledger, STATE_RUNNABLE, 1499), 0);
	assert_int_equal(ledger.open.end_ns, 1500);
	assert_true(period_adds_up(&ledger.open));
}

static struct sampler fresh_sampler(uint64_t base_ns)
{
	struct sampler sampler = {};

	sampler_draw(&sampler, base_ns, random_bits());
	return sampler;
}

/* As the hooks do it. */
static uint64_t weigh(struct sampler *sampler, uint64_t wait_ns, uint64_t base_ns, uint32_t shift,
		      uint32_t stretch_shift)
{
	if (sampler_skip(sampler, wait_ns, base_ns, shift, stretch_shift))
		return 0;
	return sampler_weigh(sampler, wait_ns, base_ns, shift, stretch_shift, random_bits);
}

static void test_a_wait_at_the_threshold_is_always_recorded_with_its_own_length(void **state)
{
	(void)state;
	for (int number = 0; number < SEEDS; number++) {
		seed(number);

		struct sampler sampler = fresh_sampler(NS_PER_MS);
		uint32_t shift = number % (SAMPLER_MAX_SHIFT + 1);
		uint64_t wait_ns = (NS_PER_MS << shift) + (number % 2) * (next_random() >> 20);

		assert_int_equal(weigh(&sampler, wait_ns, NS_PER_MS, shift, number % 5), wait_ns);
	}
}

static void test_short_waits_total_to_within_one_stretch(void **state)
{
	(void)state;
	for (int number = 0; number < SEEDS; number++) {
		seed(number);

		uint64_t base_ns = NS_PER_US + next_random() % (60 * NS_PER_S >> number % 26);
		uint32_t shift = number % 8, stretch_shift = number % 5;
		uint64_t threshold_ns = base_ns << shift;
		uint64_t stretch_ns = MAX(threshold_ns, base_ns << stretch_shift);
		struct sampler sampler = fresh_sampler(base_ns);
		uint64_t waited = 0, weighed = 0;

		for (int i = 0; i < 2000; i++) {
			uint64_t wait_ns = next_random() % threshold_ns >> next_random() % 8;

			waited += wait_ns;
			weighed += weigh(&sampler, wait_ns, base_ns, shift, stretch_shift);
			assert_in_range(weighed + stretch_ns, waited, waited + 2 * stretch_ns);
		}
	}
}

/* Evenly spaced points would always fall into the same one of these. */
static void test_waits_in_step_with_the_threshold_each_get_their_share(void **state)
{
	const uint64_t pattern_us[] = { 100, 300, 600 };
	uint64_t weighed[ARRAY_SIZE(pattern_us)] = {};
	const uint64_t rounds = 200000;

	(void)state;
	seed(1);

	struct sampler sampler = fresh_sampler(NS_PER_MS);

	for (uint64_t round = 0; round < rounds; round++)
		for (size_t i = 0; i < ARRAY_SIZE(pattern_us); i++)
			weighed[i] += weigh(&sampler, pattern_us[i] * NS_PER_US, NS_PER_MS, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(pattern_us); i++)
		assert_in_range(weighed[i], rounds * pattern_us[i] * 970,
				rounds * pattern_us[i] * 1030);
}

/* Many threads with few waits each: a sampler that kept nanoseconds would overshoot 64-fold. */
static void test_totals_stay_unbiased_when_the_threshold_rises(void **state)
{
	const uint64_t threads = 400000, wait_ns = 900 * NS_PER_US;
	uint64_t weighed = 0;

	(void)state;
	seed(2);
	for (uint64_t i = 0; i < threads; i++) {
		struct sampler sampler = fresh_sampler(NS_PER_MS);

		weighed += weigh(&sampler, wait_ns, NS_PER_MS, 0, 0);
		weighed += weigh(&sampler, wait_ns, NS_PER_MS, 6, 0);
	}
	assert_in_range(weighed, 2 * threads * wait_ns / 100 * 97,
			2 * threads * wait_ns / 100 * 103);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_window_holds_exactly_the_time_of_each_state_inside_it),
		cmocka_unit_test(test_a_clock_read_out_of_order_adds_nothing),
		cmocka_unit_test(
			test_a_wait_at_the_threshold_is_always_recorded_with_its_own_length),
		cmocka_unit_test(test_short_waits_total_to_within_one_stretch),
		cmocka_unit_test(test_waits_in_step_with_the_threshold_each_get_their_share),
		cmocka_unit_test(test_totals_stay_unbiased_when_the_threshold_rises),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
