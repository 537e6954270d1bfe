#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "record/pace/shares.h"

#define STEP_NS (100 * NS_PER_MS)

enum {
	BUDGET = 1000,
	STEPS_PER_S = 10,
	/* Keys of services, which are apart from those of processes. */
	WEB = 1 << 30,
	BATCH,
};

/* Processes whose rate of records halves with each doubling. */
struct load {
	uint64_t service, count;
	double rate; /* of each, at shift 0 */
	enum claim_kind kind;
	bool short_lived; /* each lives for one step */
	double due, sent; /* by all of them; the latter in the last run */
	uint32_t highest_shift;
};

static uint64_t now_ns;

static void send_for_step(struct shares *shares, struct load *load, uint64_t first_key)
{
	for (uint64_t i = 0; i < load->count; i++) {
		const struct identity process = {
			.process_key = first_key + i + (load->short_lived ? now_ns << 8 : 0),
			.service = load->service,
			.process_start_ns = load->short_lived ? now_ns : 1,
		};
		const struct share *share =
			shares_meet(shares, &process)
				?: map_pointer(&shares->by_key, process.process_key);
		struct share_shifts shifts =
			share ? shares_in_force(shares, share) : (struct share_shifts){};
		uint32_t shift = load->kind == CLAIM_WAITS ? shifts.waits : shifts.samples;

		load->highest_shift = shift > load->highest_shift ? shift : load->highest_shift;
		load->due += load->rate / STEPS_PER_S / (1 << shift);
		while (load->due >= 1) {
			load->due--;
			shares_count(shares, &process, load->kind, shift);
			load->sent++;
		}
	}
}

static void run(struct shares *shares, struct load *loads, size_t count, int seconds)
{
	for (size_t i = 0; i < count; i++)
		loads[i].sent = 0;
	for (int step = 0; step < seconds * STEPS_PER_S; step++) {
		now_ns += STEP_NS;
		for (size_t i = 0; i < count; i++)
			send_for_step(shares, &loads[i], (i + 1) << 20);
		shares_steer(shares, now_ns, STEP_NS, 0);
	}
}

/* Leaves in each `sent` its rate, once that has settled. */
static void settle(struct load *loads, size_t count)
{
	_cleanup_(shares_deinit) struct shares shares = { .max_rate = BUDGET, .young_since_ns = 1 };
	double total = 0;

	run(&shares, loads, count, 10);
	run(&shares, loads, count, 20);
	for (size_t i = 0; i < count; i++)
		total += loads[i].sent /= 20;
	assert_in_range((uint64_t)total, BUDGET / 4, BUDGET * 11 / 10);
}

static void test_a_noisy_process_leaves_a_quiet_one_of_its_service_alone(void **state)
{
	struct load loads[] = { { .service = WEB, .count = 1, .rate = 200000 },
				{ .service = WEB, .count = 1, .rate = 200 } };

	(void)state;
	settle(loads, ARRAY_SIZE(loads));
	assert_int_equal(loads[1].highest_shift, 0);
}

static void test_a_service_gains_nothing_by_having_many_processes(void **state)
{
	struct load loads[] = { { .service = BATCH, .count = 200, .rate = 1000 },
				{ .service = WEB, .count = 1, .rate = 400 } };

	(void)state;
	settle(loads, ARRAY_SIZE(loads));
	assert_int_equal(loads[1].highest_shift, 0);
}

static void test_what_others_leave_goes_to_the_one_that_wants_it(void **state)
{
	struct load loads[] = { { .service = BATCH, .count = 5, .rate = 10 },
				{ .service = WEB, .count = 1, .rate = 900 } };

	(void)state;
	settle(loads, ARRAY_SIZE(loads));
	assert_int_equal(loads[0].highest_shift + loads[1].highest_shift, 0);
}

static void test_cpu_samples_are_under_the_budget(void **state)
{
	struct load loads[] = {
		{ .service = BATCH, .count = 1, .rate = 256 * 49, .kind = CLAIM_SAMPLES },
		{ .service = WEB, .count = 1, .rate = 49, .kind = CLAIM_SAMPLES }
	};

	(void)state;
	settle(loads, ARRAY_SIZE(loads));
	assert_int_equal(loads[1].highest_shift, 0);
}

static void test_short_lived_processes_are_held_together_and_spare_an_old_one(void **state)
{
	struct load loads[] = { { .service = WEB, .count = 100, .rate = 100, .short_lived = true },
				{ .service = WEB, .count = 1, .rate = 200 } };

	(void)state;
	settle(loads, ARRAY_SIZE(loads));
	assert_int_equal(loads[1].highest_shift, 0);
}

static void test_records_that_were_on_their_way_do_not_raise_it_again(void **state)
{
	_cleanup_(shares_deinit) struct shares shares = { .max_rate = BUDGET, .young_since_ns = 1 };
	const struct identity process = { .process_key = 1, .service = WEB };

	(void)state;
	for (int step = 0; step < 3; step++) {
		for (int i = 0; i < 20000; i++)
			shares_count(&shares, &process, CLAIM_WAITS, 0);
		shares_steer(&shares, now_ns += STEP_NS, STEP_NS, 0);
	}
	assert_int_equal(share_own_shifts(map_pointer(&shares.by_key, 1)).waits, 8);
}

static void test_after_a_storm_every_share_is_forgotten(void **state)
{
	_cleanup_(shares_deinit) struct shares shares = { .max_rate = BUDGET, .young_since_ns = 1 };
	struct load loads[] = {
		{ .service = BATCH, .count = 20, .rate = 10000 },
		{ .service = WEB, .count = 100, .rate = 100, .short_lived = true }
	};

	(void)state;
	run(&shares, loads, ARRAY_SIZE(loads), 3);
	assert_true(loads[0].highest_shift && loads[1].highest_shift);
	run(&shares, NULL, 0, 5);
	assert_int_equal(shares.by_key.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_noisy_process_leaves_a_quiet_one_of_its_service_alone),
		cmocka_unit_test(test_a_service_gains_nothing_by_having_many_processes),
		cmocka_unit_test(test_what_others_leave_goes_to_the_one_that_wants_it),
		cmocka_unit_test(test_cpu_samples_are_under_the_budget),
		cmocka_unit_test(test_short_lived_processes_are_held_together_and_spare_an_old_one),
		cmocka_unit_test(test_records_that_were_on_their_way_do_not_raise_it_again),
		cmocka_unit_test(test_after_a_storm_every_share_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
