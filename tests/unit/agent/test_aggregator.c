#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/metrics/aggregator.h"
#include "diagnose/judge/judge.h"
#include "unit/lib/capture_builder.h"

#define MS NS_PER_MS
#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define NEW_METER(services)                                                         \
	_cleanup_(aggregator_deinit) struct aggregator aggregator = {               \
		.table = { .max_services = (services), .expire_ns = 10 * NS_PER_S } \
	}

static uint32_t add_thread(struct builder *builder, struct capture_process process)
{
	return builder_thread(builder, capture_add(builder->writer, TABLE_PROCESSES, &process),
			      process.pid, "thread");
}

static void measure(struct aggregator *aggregator, struct builder *builder, uint64_t now_seconds)
{
	_cleanup_(capture_destroyp) struct capture *capture = builder_finish(builder);
	_cleanup_(view_destroyp) struct view *view = NULL;
	_cleanup_(services_deinit) struct services services = {};
	static const struct view_options everything;

	assert_null(view_create(capture, &everything, &view));
	services_init(&services, capture, "/nonexistent");
	free(aggregator_add(aggregator, view, &services, now_seconds * NS_PER_S));
}

/* An interval with one process for each letter. Capitals live through all of it. */
static void measure_letters(struct aggregator *aggregator, const char *letters,
			    uint64_t now_seconds)
{
	struct builder *builder = builder_create(NULL, NS_PER_S);

	for (; *letters; letters++) {
		uint32_t thread = add_thread(
			builder, (struct capture_process){ .pid = (uint8_t)*letters,
							   .comm = (char[]){ *letters, 0 } });

		builder->threads.items[thread].end_ns = *letters < 'a' ? NS_PER_S : 100 * MS;
	}
	measure(aggregator, builder, now_seconds);
}

static void measure_wait(struct aggregator *aggregator, struct capture_event wait)
{
	struct builder *builder = builder_create(NULL, NS_PER_S);

	wait.thread = add_thread(builder, (struct capture_process){ .pid = 7, .comm = "A" });
	if (wait.duration_ns)
		builder_event(builder, wait);
	measure(aggregator, builder, 1);
}

static bool says(const struct aggregator *aggregator, const char *wanted)
{
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	series_write(&aggregator->table, out);
	fclose(out);
	return strstr(text, wanted);
}

static void test_a_value_on_a_bound_belongs_to_that_bucket(void **state)
{
	static const bucket_bounds bounds = { NS_PER_S, 2 * NS_PER_S, 4 * NS_PER_S, 8 * NS_PER_S };
	struct distribution distribution = {};
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	(void)state;
	for (uint64_t value = 1; value <= 8; value++)
		distribution_add(&distribution, bounds, value * NS_PER_S, 1);
	distribution_write(out, &(struct family){ .name = "h" }, "a=\"b\"", &distribution, bounds);
	fclose(out);
	assert_string_equal(text, "h_bucket{a=\"b\",le=\"1\"} 1\n"
				  "h_bucket{a=\"b\",le=\"2\"} 2\n"
				  "h_bucket{a=\"b\",le=\"4\"} 4\n"
				  "h_bucket{a=\"b\",le=\"8\"} 8\n"
				  "h_bucket{a=\"b\",le=\"+Inf\"} 8\n"
				  "h_sum{a=\"b\"} 36\n"
				  "h_count{a=\"b\"} 8\n");
}

static void test_a_wait_through_three_intervals_counts_once_when_it_ends(void **state)
{
	struct capture_event wait = { .state = STATE_RUNNABLE, .duration_ns = NS_PER_S };
	NEW_METER(10);

	(void)state;
	wait.flags = EVENT_CLIPPED_END;
	measure_wait(&aggregator, wait);
	wait.flags = EVENT_CLIPPED_START | EVENT_CLIPPED_END;
	measure_wait(&aggregator, wait);
	assert_false(says(&aggregator, "runqueue_latency_seconds_count"));
	assert_true(says(&aggregator, "process_runqueue_seconds_total{comm=\"A\"} 2\n"));

	/* The tail is short, and was sampled. */
	wait.flags = EVENT_CLIPPED_START;
	wait.duration_ns = MS / 10;
	wait.weight_ns = MS;
	measure_wait(&aggregator, wait);
	assert_true(says(&aggregator, "runqueue_latency_seconds_count{comm=\"A\"} 1\n"));
	assert_true(says(&aggregator, "runqueue_latency_seconds_sum{comm=\"A\"} 2.0001\n"));
}

static void test_a_wait_whose_tail_was_not_sampled_still_counts(void **state)
{
	NEW_METER(10);

	(void)state;
	measure_wait(&aggregator, (struct capture_event){ .state = STATE_RUNNABLE,
							  .duration_ns = NS_PER_S,
							  .flags = EVENT_CLIPPED_END });
	measure_wait(&aggregator, (struct capture_event){});
	measure_wait(&aggregator, (struct capture_event){});
	assert_true(says(&aggregator, "runqueue_latency_seconds_count{comm=\"A\"} 1\n"));
}

static void test_a_sampled_wait_counts_for_those_like_it(void **state)
{
	NEW_METER(10);

	(void)state;
	measure_wait(&aggregator, (struct capture_event){ .state = STATE_RUNNABLE,
							  .duration_ns = MS / 20,
							  .weight_ns = MS });
	assert_true(
		says(&aggregator, "runqueue_latency_seconds_bucket{comm=\"A\",le=\"3e-05\"} 0\n"));
	assert_true(says(&aggregator,
			 "runqueue_latency_seconds_bucket{comm=\"A\",le=\"0.0001\"} 20\n"));
}

static void test_task_waits_are_no_part_of_thread_time(void **state)
{
	NEW_METER(10);

	(void)state;
	measure_wait(&aggregator, (struct capture_event){ .state = STATE_BLOCKED,
							  .duration_ns = NS_PER_S,
							  .flags = EVENT_TASK });
	assert_true(says(&aggregator, "process_goroutine_wait_seconds_total{comm=\"A\",reason="));
	assert_false(says(&aggregator, "process_offcpu_seconds_total{"));
}

static void test_services_beyond_the_cap_share_a_series_and_rows_expire(void **state)
{
	NEW_METER(2);

	(void)state;
	measure_letters(&aggregator, "xAyBz", 1);
	assert_true(says(&aggregator, "process_oncpu_seconds_total{comm=\"A\"} 1\n"));
	assert_true(says(&aggregator,
			 "oncpu_seconds_total{comm=\"[overflow]\",overflow=\"true\"} 0.3\n"));
	measure_letters(&aggregator, "Aw", 11);
	assert_true(says(&aggregator, "\"B\"") && !says(&aggregator, "\"w\""));
	measure_letters(&aggregator, "Aw", 12);
	assert_true(!says(&aggregator, "\"B\"") && says(&aggregator, "\"w\""));
	assert_true(says(&aggregator, "process_oncpu_seconds_total{comm=\"A\"} 3\n"));
}

static void test_a_server_displaces_a_command_that_is_gone_but_no_live_one(void **state)
{
	NEW_METER(2);

	(void)state;
	measure_letters(&aggregator, "xy", 1);
	measure_letters(&aggregator, "yA", 2);
	assert_true(says(&aggregator, "\"A\"") && says(&aggregator, "\"y\"") &&
		    !says(&aggregator, "\"x\""));
	measure_letters(&aggregator, "yAB", 3);
	assert_false(says(&aggregator, "\"B\""));
}

static void test_labels_come_from_the_cgroup_or_from_that_of_the_parent(void **state)
{
	const struct capture_process processes[] = {
		{ .pid = 1,
		  .comm = "a",
		  .cgroup = "/user.slice/user@5.service/app.slice/shop.service/x" },
		{ .pid = 2, .comm = "gone", .parent_pid = 1 },
		{ .pid = 3,
		  .comm = "c",
		  .cgroup =
			  "/kubepods.slice/kubepods-pod01234567_89ab_cdef_0123_456789abcdef.slice/"
			  "crio-" CONTAINER ".scope" },
		{ .pid = 4, .comm = "\"\\\n\xff", .cgroup = "/user.slice/session-3.scope" },
	};
	struct builder *builder = builder_create(NULL, NS_PER_S);
	NEW_METER(10);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
		add_thread(builder, processes[i]);
	measure(&aggregator, builder, 1);
	assert_true(says(&aggregator, "{comm=\"a\",unit=\"shop.service\"}"));
	assert_true(says(&aggregator, "{comm=\"gone\",unit=\"shop.service\"}"));
	assert_true(says(&aggregator,
			 "{comm=\"c\",container=\"0123456789ab\",pod=\"01234567-89ab-cdef-"
			 "0123-456789abcdef\"}"));
	assert_true(says(&aggregator, "{comm=\"\\\"\\\\\\\\x0a\\\\xff\"}"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_value_on_a_bound_belongs_to_that_bucket),
		cmocka_unit_test(test_a_wait_through_three_intervals_counts_once_when_it_ends),
		cmocka_unit_test(test_a_wait_whose_tail_was_not_sampled_still_counts),
		cmocka_unit_test(test_a_sampled_wait_counts_for_those_like_it),
		cmocka_unit_test(test_task_waits_are_no_part_of_thread_time),
		cmocka_unit_test(test_services_beyond_the_cap_share_a_series_and_rows_expire),
		cmocka_unit_test(test_a_server_displaces_a_command_that_is_gone_but_no_live_one),
		cmocka_unit_test(test_labels_come_from_the_cgroup_or_from_that_of_the_parent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
