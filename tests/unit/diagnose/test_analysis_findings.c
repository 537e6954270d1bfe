/* How waits are grouped, ranked and summed, on captures of what is hard to stage for real. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "diagnose/call_path.h"
#include "diagnose/summary.h"
#include "unit/lib/scene.h"

static void test_one_lock_from_two_functions_is_one_finding_and_two_locks_are_two(void **state)
{
	SCENE(scene);
	struct wait elsewhere = lock_wait("one", (struct capture_event){ .thread = 2 });

	(void)state;
	elsewhere.stack = "main;other;libc.so.6`pthread_mutex_lock";
	scene_add(&scene, elsewhere);
	scene_add(&scene, lock_wait("one", (struct capture_event){ .duration_ns = 200 * MS }));
	scene_add(&scene, lock_wait("two", (struct capture_event){ .thread = 3 }));

	const struct finding *one = scene_diagnose(&scene);

	assert_int_equal(scene.findings->ranked.count, 2);
	assert_int_equal(one->total_ns, 300 * MS);
	assert_string_equal(one->function, "take");
	assert_int_equal(one->other_callers.count, 1);
	assert_string_equal(one[1].resource, "two");
}

static void test_percentiles_count_the_waits_that_a_sample_stands_for(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .duration_ns = 5000,
								    .weight_ns = MS }));
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .start_ns = MS }));

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->count, 201);
	assert_int_equal(lock->p50_ns, 5000);
	assert_int_equal(lock->p99_ns, 5000);
	assert_int_equal(lock->max_ns, 100 * MS);
}

static void test_range_of_time_cuts_waits_and_leaves_tasks_out_of_the_totals(void **state)
{
	SCENE(scene);
	_cleanup_(summary_deinit) struct summary summary = {};

	(void)state;
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .duration_ns = 400 * MS }));
	scene_add(&scene,
		  (struct wait){ .event = { .duration_ns = 900 * MS, .flags = EVENT_TASK } });
	scene.options.since_ns = 300 * MS;
	scene.options.until_ns = 500 * MS;
	assert_int_equal(scene_diagnose(&scene)->total_ns, 100 * MS);
	assert_int_equal(scene.findings->ranked.count, 1);
	assert_int_equal(scene.view->filters.items[0].hidden_ns, 300 * MS);
	summary_init(&summary, scene.view);
	assert_int_equal(summary.threads[1].wall_ns, 200 * MS);
	assert_int_equal(summary.threads[1].state_ns[STATE_BLOCKED], 100 * MS);
}

static void test_call_path_keeps_own_functions_and_the_way_into_libc(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, (struct wait){ "write",
					 "libc.so.6`start_thread;run;app+0x40;walk;walk;"
					 "Log<std::basic_string<char, std::char_traits<char> > "
					 ">::add(int);libc.so.6`fflush;libc.so.6`write",
					 .kernel = "io_schedule" });

	uint32_t stack = scene_diagnose(&scene)->user_stack;
	_cleanup_free_ char *path = call_path(scene.view, stack);

	assert_string_equal(path, "run > walk > Log::add > fflush");
}

static void test_crowd_that_may_be_idle_ranks_after_a_known_stall(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .duration_ns = 400 * MS }));
	for (uint32_t thread = 2; thread <= 4; thread++)
		scene_add(&scene, (struct wait){ "ioctl", .event = { .thread = thread,
								     .duration_ns = NS_PER_S } });

	const struct finding *first = scene_diagnose(&scene);

	assert_int_equal(first->kind, KIND_LOCK);
	assert_int_equal(first[1].reason, REASON_UNSURE);
}

static void test_one_sample_does_not_hide_where_a_hung_process_waits(void **state)
{
	SCENE(scene);
	uint32_t id = 0;

	(void)state;
	scene.options.until_ns = 500 * MS;
	for (uint32_t thread = 1; thread <= 4; thread++)
		id = scene_add(
			&scene,
			(struct wait){ "pause", .event = { .thread = thread,
							   .duration_ns = NS_PER_S - MS / 10 } });
	builder_event(scene.builder, (struct capture_event){ .thread = 1, .state = STATE_RUNNING });
	scene.builder->threads.items[1].state_ns[STATE_RUNNING] = 0;
	scene_diagnose(&scene);
	assert_int_equal(scene.view->events[id].verdict, VERDICT_SHOWN);
}

static void test_parked_threads_that_jostle_as_they_stop_rank_after_a_stall(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .duration_ns = 400 * MS }));
	for (uint32_t thread = 2; thread <= 4; thread++) {
		scene_add(&scene, (struct wait){ "pause", .event = { .thread = thread,
								     .duration_ns = 800 * MS } });
		builder_event(scene.builder, (struct capture_event){ .thread = thread,
								     .state = STATE_RUNNABLE,
								     .start_ns = 800 * MS,
								     .duration_ns = 200 * MS });
	}

	const struct finding *first = scene_diagnose(&scene);

	assert_int_equal(first->kind, KIND_LOCK);
	assert_int_equal(first[1].total_ns, 600 * MS);
}

static enum wait_kind first_kind_beside_queue(const char *stack, const char *call)
{
	SCENE(scene);

	scene_add(&scene, lock_wait("lock", (struct capture_event){}));
	builder_event(
		scene.builder,
		(struct capture_event){ .thread = 1,
					.state = STATE_RUNNABLE,
					.start_ns = 100 * MS,
					.duration_ns = 300 * MS,
					.user_stack = builder_stack(scene.builder, stack),
					.call = call ? builder_call(scene.builder, call) : 0 });
	return scene_diagnose(&scene)->kind;
}

static void test_queueing_as_a_lock_changes_hands_counts_for_the_lock(void **state)
{
	(void)state;
	assert_int_equal(first_kind_beside_queue(MUTEX, "futex"), KIND_LOCK);
	assert_int_equal(first_kind_beside_queue("main;take", NULL), KIND_RUNQUEUE);
}

static void test_range_with_coarse_samples_invents_neither_running_nor_harmful_time(void **state)
{
	SCENE(scene);
	_cleanup_(summary_deinit) struct summary summary = {};

	(void)state;
	scene_add(&scene, (struct wait){ "epoll_wait", .event = { .start_ns = 600 * MS,
								  .duration_ns = MS,
								  .weight_ns = 782 * MS } });
	builder_event(scene.builder, (struct capture_event){ .thread = 1,
							     .state = STATE_RUNNING,
							     .start_ns = 100 * MS });
	scene_add(&scene, (struct wait){ "epoll_wait",
					 .event = { .duration_ns = MS, .weight_ns = 100 * MS } });
	scene.builder->threads.items[1].state_ns[STATE_RUNNABLE] = 98 * MS;
	scene.options.until_ns = 210 * MS;
	scene_diagnose(&scene);
	summary_init(&summary, scene.view);
	assert_int_equal(summary.threads[1].state_ns[STATE_RUNNING], 10 * MS);
	assert_int_equal(summary.threads[1].state_ns[STATE_RUNNABLE], 20 * MS);
	assert_int_equal(summary.threads[1].state_ns[STATE_BLOCKED], 180 * MS);
	assert_int_equal(summary.threads[1].idle_ns, 180 * MS);
}

static void test_python_lock_gets_the_advice_for_a_lock_and_keeps_its_name(void **state)
{
	SCENE(scene);
	struct wait wait = lock_wait("0x1000", (struct capture_event){ .waker = 2 });

	(void)state;
	wait.stack = "update;python3.11`PyThread_acquire_lock_timed" SEM_WAIT;
	scene_add(&scene, wait);

	const struct finding *lock = scene_diagnose(&scene);

	assert_string_equal(lock->advice, "hold the lock for less time, or shard it");
	assert_true(*lock->resource);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_one_lock_from_two_functions_is_one_finding_and_two_locks_are_two),
		cmocka_unit_test(test_percentiles_count_the_waits_that_a_sample_stands_for),
		cmocka_unit_test(test_range_of_time_cuts_waits_and_leaves_tasks_out_of_the_totals),
		cmocka_unit_test(test_call_path_keeps_own_functions_and_the_way_into_libc),
		cmocka_unit_test(test_crowd_that_may_be_idle_ranks_after_a_known_stall),
		cmocka_unit_test(test_one_sample_does_not_hide_where_a_hung_process_waits),
		cmocka_unit_test(test_parked_threads_that_jostle_as_they_stop_rank_after_a_stall),
		cmocka_unit_test(test_queueing_as_a_lock_changes_hands_counts_for_the_lock),
		cmocka_unit_test(
			test_range_with_coarse_samples_invents_neither_running_nor_harmful_time),
		cmocka_unit_test(test_python_lock_gets_the_advice_for_a_lock_and_keeps_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
