/* Who is blamed for a wait, on captures of what is hard to stage for real. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unit/lib/scene.h"

static void test_convoy_blames_the_holder_and_not_the_waiter_that_passed_the_lock_on(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, (struct wait){ "fsync", "main;save",
					 .event = { .thread = 1, .duration_ns = 300 * MS } });
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){
					    .thread = 2, .duration_ns = 301 * MS, .waker = 1 }));
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){
					    .thread = 3, .duration_ns = 302 * MS, .waker = 2 }));
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){
					    .thread = 4, .duration_ns = 303 * MS, .waker = 3 }));

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->chain.count, 1);
	assert_int_equal(lock->chain.items[0].thread, 1);
	assert_int_equal(lock->chain.items[0].kind, KIND_DISK);
	assert_true(lock->chain.items[0].share > 0.95);
	assert_int_equal(lock[1].cause_of, 1);
}

static void test_waker_is_judged_by_what_it_did_during_the_wait(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene,
		  (struct wait){ "fsync", .event = { .thread = 2, .duration_ns = 800 * MS } });
	scene_add(&scene,
		  (struct wait){ "nanosleep", .event = { .thread = 2, .start_ns = 800 * MS } });
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){ .start_ns = 801 * MS, .waker = 2 }));

	const struct finding *disk = scene_diagnose(&scene);

	assert_int_equal(disk->kind, KIND_DISK);
	assert_int_equal(disk[1].chain.items[0].kind, KIND_SLEEP);
}

static void test_holder_without_samples_is_marked_as_thin_evidence(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){ .duration_ns = 2 * MS, .waker = 2 }));
	assert_non_null(scene_diagnose(&scene)->chain.items[0].doubt);
}

static void test_wait_that_outlasts_the_window_blames_nobody(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, lock_wait("lock", (struct capture_event){ .start_ns = 900 * MS,
								    .flags = EVENT_CLIPPED_END }));

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->chain.count, 0);
	assert_non_null(lock->chain_gap);
	assert_int_equal(lock->clipped_end, 1);
}

static void test_last_wait_without_a_wake_up_does_not_change_the_advice(void **state)
{
	SCENE(scene);
	uint32_t unlock = builder_stack(scene.builder, "reprice;libc.so.6`pthread_mutex_unlock");
	const struct capture_event waits[] = {
		{ .waker = 2, .waker_user_stack = unlock },
		{ .start_ns = 900 * MS, .holder = 2, .flags = EVENT_CLIPPED_END },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		scene_add(&scene, lock_wait("lock", waits[i]));
		scene_add(&scene,
			  (struct wait){ "fsync", "reprice;save;flush",
					 .event = { .thread = 2, .start_ns = waits[i].start_ns } });
	}

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->chain.items[0].wake_stack, unlock);
	assert_string_equal(lock->advice,
			    "move save out of the critical section, or shard the lock");
}

static enum wait_kind kind_of_cycle(uint32_t threads, uint64_t duration_ns, uint16_t flags)
{
	SCENE(scene);

	for (uint32_t thread = 1; thread <= threads; thread++)
		scene_add(&scene, lock_wait("lock", (struct capture_event){
							    .thread = thread,
							    .holder = thread % threads + 1,
							    .start_ns = NS_PER_S - duration_ns,
							    .duration_ns = duration_ns,
							    .flags = EVENT_CLIPPED_END | flags }));

	const struct finding *finding = scene_diagnose(&scene);

	if (finding->kind == KIND_DEADLOCK)
		assert_int_equal(finding->chain.count, threads - 1);
	return finding->kind;
}

static void test_cycle_is_a_deadlock_unless_it_is_fresh_or_will_time_out(void **state)
{
	(void)state;
	assert_int_equal(kind_of_cycle(1, 500 * MS, 0), KIND_DEADLOCK);
	assert_int_equal(kind_of_cycle(3, 500 * MS, 0), KIND_DEADLOCK);
	assert_int_equal(kind_of_cycle(2, MS, 0), KIND_LOCK);
	assert_int_equal(kind_of_cycle(2, 500 * MS, EVENT_TIMEOUT), KIND_LOCK);
}

static enum wait_kind first_kind_beside_child(const char *parent_stack, const char *child_call)
{
	SCENE(scene);
	uint32_t child = builder_thread(scene.builder, builder_process(scene.builder, 200, "job"),
					200, "job");
	struct capture_event throughout = { .duration_ns = NS_PER_S,
					    .flags = EVENT_CLIPPED_START | EVENT_CLIPPED_END };

	scene_add(&scene, (struct wait){ "wait4", parent_stack, .event = throughout,
					 .resource = { .type = RESOURCE_CHILD, .peer_pid = 200 } });
	throughout.thread = child;
	scene_add(&scene, (struct wait){ child_call, "main;convert", .event = throughout });

	const struct finding *first = scene_diagnose(&scene);

	return first->idle ? KIND_OTHER : first->kind;
}

static void test_child_that_outlasts_the_window_is_itself_the_finding(void **state)
{
	(void)state;
	assert_int_equal(first_kind_beside_child("main;run_job", "fsync"), KIND_DISK);
	assert_int_equal(first_kind_beside_child("main", "fsync"), KIND_DISK);
	assert_int_equal(first_kind_beside_child("main;run_job", "accept"), KIND_OTHER);
}

static void test_queued_thread_at_the_end_is_no_sign_of_a_free_cpu(void **state)
{
	SCENE(scene);

	(void)state;
	builder_event(scene.builder, (struct capture_event){ .thread = 1,
							     .state = STATE_RUNNABLE,
							     .duration_ns = 100 * MS,
							     .holder = 2 });
	builder_event(scene.builder, (struct capture_event){ .thread = 1,
							     .state = STATE_RUNNABLE,
							     .start_ns = 700 * MS,
							     .duration_ns = 300 * MS,
							     .flags = EVENT_CLIPPED_END });
	assert_string_equal(scene_diagnose(&scene)->resource, "CPU taken by app (pid 100)");
}

/*
 * Twenty times, thread 2 sleeps for 3 ms with the lock, and thread 1 comes to wait 1 ms later. So
 * many of the sleeps are sampled, and so many of the waits have an on-CPU sample of the holder.
 */
static enum wait_kind state_of_napping_holder(uint32_t sleeps, uint32_t runs, uint64_t threshold_ns)
{
	SCENE(scene);

	for (uint32_t turn = 0; turn < 20; turn++) {
		uint64_t start_ns = 40 * MS * turn;

		scene_add(&scene,
			  lock_wait("lock", (struct capture_event){ .start_ns = start_ns + MS,
								    .duration_ns = 2 * MS + MS / 10,
								    .weight_ns = threshold_ns,
								    .waker = 2 }));
		if (turn < sleeps)
			scene_add(&scene, (struct wait){ "nanosleep",
							 .event = { .thread = 2,
								    .start_ns = start_ns,
								    .duration_ns = 3 * MS,
								    .weight_ns = threshold_ns } });
		if (20 - turn <= runs)
			builder_event(scene.builder,
				      (struct capture_event){ .thread = 2,
							      .state = STATE_RUNNING,
							      .start_ns = start_ns + 3 * MS });
	}

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->kind, KIND_LOCK);
	assert_int_equal(lock->chain.items[0].thread, 2);
	return lock->chain.items[0].kind;
}

static void test_holder_that_no_sample_shows_is_not_said_to_run(void **state)
{
	(void)state;
	assert_int_equal(state_of_napping_holder(0, 0, 16 * MS), KIND_OTHER);
	assert_int_equal(state_of_napping_holder(0, 2, 16 * MS), KIND_OTHER);
	assert_int_equal(state_of_napping_holder(0, 4, 16 * MS), KIND_CPU);
}

static void test_sampled_wait_of_a_holder_counts_though_it_began_first(void **state)
{
	(void)state;
	assert_int_equal(state_of_napping_holder(4, 1, 16 * MS), KIND_SLEEP);
}

static void test_cpu_samples_do_not_outvote_rarer_samples_of_waits(void **state)
{
	SCENE(scene);

	(void)state;
	for (uint32_t turn = 0; turn < 50; turn++) {
		uint64_t start_ns = 20 * MS * turn;

		scene_add(&scene, lock_wait("lock", (struct capture_event){ .start_ns = start_ns,
									    .duration_ns = 19 * MS,
									    .weight_ns = 1024 * MS,
									    .waker = 2 }));
		if (turn < 3)
			scene_add(&scene,
				  (struct wait){ "fsync", .event = { .thread = 2,
								     .start_ns = start_ns,
								     .duration_ns = 3 * MS,
								     .weight_ns = 1024 * MS } });
		else
			builder_event(scene.builder,
				      (struct capture_event){ .thread = 2,
							      .state = STATE_RUNNING,
							      .start_ns = start_ns + MS });
	}
	assert_int_equal(scene_diagnose(&scene)->chain.items[0].kind, KIND_DISK);
}

static void test_cpu_samples_speak_only_for_the_time_that_they_weigh(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene,
		  lock_wait("lock", (struct capture_event){ .duration_ns = 200 * MS, .waker = 2 }));
	for (uint64_t time_ns = 25 * MS; time_ns < 200 * MS; time_ns += 50 * MS)
		builder_event(scene.builder, (struct capture_event){ .thread = 2,
								     .state = STATE_RUNNING,
								     .start_ns = time_ns });
	assert_int_equal(scene_diagnose(&scene)->chain.items[0].kind, KIND_OTHER);
}

/* Another module stands for another call in the same function. */
#define PRICE(call) "runtime.goexit;main.serve;" call "`main.price;"

static void add_task(struct scene *scene, const char *reason, const char *stack, uint64_t ns)
{
	scene_add(scene, (struct wait){ reason, stack,
					.event = { .duration_ns = ns, .flags = EVENT_TASK } });
}

static void assert_go_holder(uint64_t holding_ns, uint64_t released_ns, bool named)
{
	SCENE(scene);

	scene.with_tasks = true;
	for (int waiter = 0; waiter < 3; waiter++)
		add_task(&scene, "sync.Mutex.Lock", PRICE("app") "sync.(*Mutex).Lock", NS_PER_S);
	add_task(&scene, "sleep", PRICE("app2") "main.fetch;time.Sleep", holding_ns);
	add_task(&scene, "runnable", PRICE("app3") "sync.(*Mutex).Unlock;runtime.goyield",
		 released_ns);

	const struct finding *lock = scene_diagnose(&scene);

	assert_int_equal(lock->kind, KIND_LOCK);
	assert_int_equal(lock->chain.count, named);
	if (named)
		assert_int_equal(lock->chain.items[0].kind, KIND_SLEEP);
}

static void test_task_that_yields_after_unlocking_is_not_the_holder(void **state)
{
	(void)state;
	assert_go_holder(950 * MS, 400 * MS, true);
	assert_go_holder(400 * MS, 600 * MS, true);
	assert_go_holder(MS, 900 * MS, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_convoy_blames_the_holder_and_not_the_waiter_that_passed_the_lock_on),
		cmocka_unit_test(test_waker_is_judged_by_what_it_did_during_the_wait),
		cmocka_unit_test(test_holder_without_samples_is_marked_as_thin_evidence),
		cmocka_unit_test(test_wait_that_outlasts_the_window_blames_nobody),
		cmocka_unit_test(test_last_wait_without_a_wake_up_does_not_change_the_advice),
		cmocka_unit_test(test_cycle_is_a_deadlock_unless_it_is_fresh_or_will_time_out),
		cmocka_unit_test(test_child_that_outlasts_the_window_is_itself_the_finding),
		cmocka_unit_test(test_queued_thread_at_the_end_is_no_sign_of_a_free_cpu),
		cmocka_unit_test(test_holder_that_no_sample_shows_is_not_said_to_run),
		cmocka_unit_test(test_sampled_wait_of_a_holder_counts_though_it_began_first),
		cmocka_unit_test(test_cpu_samples_do_not_outvote_rarer_samples_of_waits),
		cmocka_unit_test(test_cpu_samples_speak_only_for_the_time_that_they_weigh),
		cmocka_unit_test(test_task_that_yields_after_unlocking_is_not_the_holder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
