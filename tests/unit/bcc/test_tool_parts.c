/* The parts of the BCC tools that need no kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "bcc/exec_arguments.h"
#include "bcc/histogram.h"
#include "bcc/intervals.h"
#include "unit/lib/capture_builder.h"

static void test_each_power_of_two_starts_a_slot(void **state)
{
	(void)state;
	assert_int_equal(histogram_slot(0), 0);
	for (unsigned int power = 1; power < 64; power++) {
		assert_int_equal(histogram_slot((1ULL << power) - 1), power - 1);
		assert_int_equal(histogram_slot(1ULL << power), power);
	}
	assert_int_equal(histogram_slot(UINT64_MAX), 63);
}

static char *written(const struct histogram *histogram, struct histogram_style style)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	histogram_write(out, histogram, &style);
	fclose(out);
	return text;
}

static void test_histograms_have_bccs_layout(void **state)
{
	const struct histogram histogram = { .slots = { 2, 0, 8 } }, huge = { .slots[33] = 1 };
	_cleanup_free_ char *log2 =
		written(&histogram, (struct histogram_style){ .unit_ns = 1000 });
	_cleanup_free_ char *linear =
		written(&histogram, (struct histogram_style){ .title = "runqlen" });
	_cleanup_free_ char *wide = written(&huge, (struct histogram_style){ .unit_ns = 1 });

	(void)state;
	assert_string_equal(
		log2,
		"     usecs               : count     distribution\n"
		"         0 -> 1          : 2        |**********                              |\n"
		"         2 -> 3          : 0        |                                        |\n"
		"         4 -> 7          : 8        |****************************************|\n");
	assert_non_null(strstr(linear, "     runqlen       : count     distribution\n"
				       "        0          : 2        |**********     "));
	assert_non_null(strstr(wide, "\n          8589934592 -> 17179869183          : 1        "
				     "|********************|\n"));
}

static void test_quantile_is_the_top_of_its_slot(void **state)
{
	const struct histogram histogram = { .slots = { [3] = 98, [10] = 2 } };

	(void)state;
	assert_int_equal(histogram_quantile_bound(&histogram, 0.5), 15);
	assert_int_equal(histogram_quantile_bound(&histogram, 0.99), 2047);
	assert_int_equal(histogram_quantile_bound(&(struct histogram){}, 0.5), 0);
}

static void check_command_line(const char *text, size_t size, bool interpreted,
			       const char *expected)
{
	_cleanup_free_ struct exec_event *event = xcalloc(1, sizeof(*event) + size);
	_cleanup_(exec_arguments_deinit) struct exec_arguments arguments;

	memcpy(event->text, text, size);
	event->interpreted = interpreted;
	exec_arguments_init(&arguments, event, sizeof(*event) + size, 0);

	_cleanup_free_ char *line = exec_arguments_join(&arguments, false);

	assert_string_equal(line, expected);
}

#define CHECK_LINE(text, interpreted, expected) \
	check_command_line(text, sizeof(text) - 1, interpreted, expected)

static void test_command_line_survives_any_ending(void **state)
{
	(void)state;
	CHECK_LINE("/bin/a\0a\0x\0\0", false, "/bin/a x \"\"");
	CHECK_LINE("/bin/a\0a\0cut", false, "/bin/a cut");
	CHECK_LINE("/bin/a\0", false, "/bin/a");
	CHECK_LINE("", false, "\"\"");
	CHECK_LINE("./s\0/bin/sh\0-e\0./s\0./s\0", true, "./s ./s");
}

/* A sleep of 8 ms with 4 of queueing after it, a D wait of 3, a preemption of 5, an idle 20. */
static struct capture *four_stays(void)
{
	static const struct capture_event events[] = {
		{ .start_ns = 8, .duration_ns = 4, .state = STATE_RUNNABLE },
		{ .start_ns = 0, .duration_ns = 8, .state = STATE_BLOCKED, .task_state = 0x2001 },
		{ .start_ns = 20, .duration_ns = 3, .state = STATE_BLOCKED, .task_state = 2 },
		{ .start_ns = 30,
		  .duration_ns = 5,
		  .state = STATE_RUNNABLE,
		  .flags = EVENT_PREEMPTED },
		{ .start_ns = 40, .duration_ns = 20, .state = STATE_BLOCKED, .task_state = 0x402 },
		{ .start_ns = 70, .state = STATE_RUNNING },
	};
	struct builder *builder = builder_create(NULL, NS_PER_S);
	uint32_t thread = builder_thread(builder, builder_process(builder, 1, "a"), 1, "a");

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct capture_event event = events[i];

		event.thread = thread;
		event.start_ns *= NS_PER_MS;
		event.duration_ns *= NS_PER_MS;
		builder_event(builder, event);
	}
	return builder_finish(builder);
}

static void test_filters_judge_a_wait_and_its_queueing_as_one_interval(void **state)
{
	static const struct {
		struct interval_filter filter;
		uint64_t expected_ms;
	} cases[] = {
		{ { .with_queueing = true }, 40 },
		{ { .with_queueing = false }, 31 },
		{ { 10 * NS_PER_MS, 15 * NS_PER_MS, .with_queueing = true }, 12 },
		{ { 10 * NS_PER_MS, 15 * NS_PER_MS, .with_queueing = false }, 0 },
		{ { .max_ns = 9 * NS_PER_MS, .with_queueing = true }, 8 },
		{ { .state_mask = 1, .by_state = true, .with_queueing = true }, 12 },
		{ { .state_mask = 2, .by_state = true, .with_queueing = true }, 3 },
		{ { .state_mask = 0, .by_state = true, .with_queueing = true }, 5 },
	};
	_cleanup_(capture_destroyp) struct capture *capture = four_stays();

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_vec_ event_list events = intervals_select(capture, &cases[i].filter);
		uint64_t sum_ns = 0;

		vec_for_each(event, &events)
			sum_ns += (*event)->weight_ns;
		assert_int_equal(sum_ns, cases[i].expected_ms * NS_PER_MS);
	}
}

static void test_threshold_is_lowered_only_for_a_filter_that_needs_it(void **state)
{
	(void)state;
	assert_int_equal(intervals_threshold_ns(
				 &(struct interval_filter){ NS_PER_US, .with_queueing = true }),
			 0);
	assert_int_equal(intervals_threshold_ns(
				 &(struct interval_filter){ NS_PER_S, .with_queueing = true }),
			 0);
	assert_int_equal(intervals_threshold_ns(
				 &(struct interval_filter){ NS_PER_MS, .with_queueing = true }),
			 10 * NS_PER_US);
	assert_int_equal(
		intervals_threshold_ns(&(struct interval_filter){ .max_ns = 20 * NS_PER_US }),
		NS_PER_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_power_of_two_starts_a_slot),
		cmocka_unit_test(test_histograms_have_bccs_layout),
		cmocka_unit_test(test_quantile_is_the_top_of_its_slot),
		cmocka_unit_test(test_command_line_survives_any_ending),
		cmocka_unit_test(test_filters_judge_a_wait_and_its_queueing_as_one_interval),
		cmocka_unit_test(test_threshold_is_lowered_only_for_a_filter_that_needs_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
