/* Commands and servers are simulated by chance, with a fault and without: the latter is the truth.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <sys/param.h>

#include "diagnose/judge/judge.h"
#include "diagnose/rank/diagnosis.h"
#include "unit/lib/capture_builder.h"

#define MS NS_PER_MS
#define STEP_NS (10 * NS_PER_US)

struct run {
	struct builder *builder;
	uint64_t seed;
	bool faulty;
	struct capture *capture;
	struct view *view;
	struct findings *findings;
};

static void run_deinit(struct run *run)
{
	diagnosis_destroy(run->findings);
	view_destroy(run->view);
	capture_destroy(run->capture);
}

#define RUN(name, the_seed, is_faulty)                                                           \
	_cleanup_(run_deinit) struct run name = { .builder =                                     \
							  builder_create(NULL, 1000 * NS_PER_S), \
						  .seed = (the_seed) << 32,                      \
						  .faulty = (is_faulty) }

static bool keep_all(const struct view *view, uint32_t event, const void *context)
{
	(void)view;
	(void)event;
	(void)context;
	return true;
}

/* The finding of the fault, or NULL. */
static const struct finding *diagnose(struct run *run)
{
	run->capture = builder_finish(run->builder);
	assert_null(view_create(run->capture, &(struct view_options){}, &run->view));
	run->findings = diagnosis_create(run->view, keep_all, NULL, true);
	vec_for_each(finding, &run->findings->ranked)
		if (!strcmp(finding->function, "fault"))
			return finding;
	return NULL;
}

static uint64_t draw(struct run *run, uint64_t below)
{
	return hash_number(++run->seed) % below;
}

/* Returns its end. */
static uint64_t add_wait(struct run *run, const char *call, const char *function,
			 struct capture_event event)
{
	_cleanup_free_ char *stack = xasprintf("main;%s;libc.so.6`%s", function, call);

	if (!event.duration_ns || (!run->faulty && !strcmp(function, "fault")))
		return event.start_ns;
	event.state = STATE_BLOCKED;
	event.call = builder_call(run->builder, call);
	event.user_stack = builder_stack(run->builder, stack);
	event.wake_source = event.waker ? WAKE_THREAD : WAKE_TIMER;
	event.waker_kernel_stack = builder_kernel_stack(run->builder, event.waker ? "do_exit" : "");
	builder_event(run->builder, event);
	return event_end_ns(&event);
}

static uint64_t add_sleep(struct run *run, uint32_t thread, const char *function, uint64_t start_ns,
			  uint64_t ns)
{
	return add_wait(run, "clock_nanosleep", function,
			(struct capture_event){
				.thread = thread, .start_ns = start_ns, .duration_ns = ns });
}

/* A thread's id is its pid. */
static uint32_t add_process(struct run *run, uint32_t parent, uint64_t start_ns)
{
	uint32_t pid = run->builder->threads.count;
	uint32_t process = capture_add(
		run->builder->writer, TABLE_PROCESSES,
		&(struct capture_process){ .pid = pid, .parent_pid = parent, .comm = "job" });
	uint32_t thread = builder_thread(run->builder, process, pid, "job");

	run->builder->info.target = "command job";
	run->builder->threads.items[thread].start_ns = start_ns;
	return thread;
}

static uint64_t *end_of(struct run *run, uint32_t thread)
{
	return &run->builder->threads.items[thread].end_ns;
}

/* A child wakes its parent just before it ends. */
static uint64_t await_child(struct run *run, const char *call, uint32_t parent, uint32_t child,
			    uint64_t now_ns)
{
	uint64_t woken_ns = MAX(*end_of(run, child) - 1, now_ns);

	return STEP_NS + add_wait(run, call, "reap",
				  (struct capture_event){ .thread = parent,
							  .start_ns = now_ns,
							  .duration_ns = woken_ns - now_ns,
							  .waker = child });
}

/* In stages, each a sleep or some children side by side. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static uint32_t add_script(struct run *run, uint32_t parent, uint64_t now_ns, int depth)
{
	uint32_t thread = add_process(run, parent, now_ns), children[3];

	for (uint64_t stages = 1 + draw(run, 3); stages--;) {
		size_t count = depth ? draw(run, ARRAY_SIZE(children) + 1) : 0;
		const char *function = draw(run, 3) ? "other" : "fault";

		now_ns += STEP_NS;
		if (!count)
			now_ns = add_sleep(run, thread, function, now_ns, MS + draw(run, 500 * MS));
		for (size_t i = 0; i < count; i++)
			children[i] = add_script(run, thread, now_ns += STEP_NS, depth - 1);
		for (size_t i = 0; i < count; i++)
			now_ns = await_child(run, "wait4", thread, children[i], now_ns);
	}
	*end_of(run, thread) = now_ns + STEP_NS;
	return thread;
}

static void assert_path_sums(const struct findings *findings, uint64_t elapsed_ns)
{
	uint64_t ns = 0;

	vec_for_each(finding, &findings->ranked)
		ns += finding->critical_ns;
	assert_int_equal(findings->elapsed_ns, elapsed_ns);
	assert_int_equal(ns, elapsed_ns);
}

static void test_a_script_is_predicted_to_take_what_it_takes_without_the_fault(void **state)
{
	(void)state;
	int predicted = 0, overtaken = 0;

	for (uint64_t seed = 1; seed <= 60; seed++) {
		RUN(run, seed, true);
		RUN(fixed, seed, false);
		uint64_t took_ns = *end_of(&run, add_script(&run, 0, 0, 3));
		uint64_t fixed_ns = *end_of(&fixed, add_script(&fixed, 0, 0, 3));
		const struct finding *fault = diagnose(&run);

		diagnose(&fixed);
		assert_path_sums(run.findings, took_ns);
		vec_for_each(finding, &run.findings->ranked)
			assert_true(finding->kind != KIND_CHILD || !finding->critical_ns);
		if (!fault || fault->critical_ns < took_ns / 10)
			continue;
		assert_int_equal(fault->predicted.figure, PREDICTED_ELAPSED);
		assert_in_range(fault->predicted.ns + 2 * MS, fixed_ns, fixed_ns + 4 * MS);
		predicted++;
		overtaken += !!fault->predicted.limit;
	}
	assert_true(predicted > 30 && overtaken > 10);
}

/* Independent jobs, of which the first is the fault, in a few slots. Returns the elapsed time. */
static uint64_t add_build(struct run *run)
{
	uint32_t make = add_process(run, 0, 0), slots[4];
	size_t slot_count = 2 + draw(run, 3), jobs = slot_count + 2 + draw(run, 10);
	uint64_t now_ns = 0;

	for (size_t job = 0; job < jobs; job++) {
		size_t slot = job < slot_count ? job : 0;

		for (size_t i = 0; job >= slot_count && i < slot_count; i++)
			slot = *end_of(run, slots[i]) < *end_of(run, slots[slot]) ? i : slot;
		if (job >= slot_count)
			now_ns = await_child(run, "epoll_wait", make, slots[slot], now_ns);
		slots[slot] = add_process(run, make, now_ns += STEP_NS);
		*end_of(run, slots[slot]) =
			STEP_NS + add_sleep(run, slots[slot], job ? "other" : "fault", now_ns + 1,
					    (job ? 100 : 4000) * MS + draw(run, 300 * MS));
	}
	for (size_t i = 0; i < slot_count; i++)
		now_ns = await_child(run, "wait4", make, slots[i], now_ns);
	return *end_of(run, make) = now_ns;
}

static void test_jobs_move_into_the_slot_that_the_fault_held(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++) {
		RUN(run, seed, true);
		RUN(fixed, seed, false);
		uint64_t took_ns = add_build(&run), fixed_ns = add_build(&fixed);
		const struct finding *fault = diagnose(&run);

		diagnose(&fixed);
		assert_path_sums(run.findings, took_ns);
		assert_ptr_equal(fault, run.findings->ranked.items);
		assert_in_range(fault->predicted.ns, fixed_ns - MS, fixed_ns + MS);
	}
}

static void test_the_path_sums_to_the_elapsed_time_whoever_is_said_to_wake_whom(void **state)
{
	(void)state;
	static const char *const calls[] = { "futex", "flock", "wait4", "fsync" };

	for (uint64_t seed = 1; seed <= 40; seed++) {
		RUN(run, seed, true);

		for (uint32_t thread = 1; thread <= 5; thread++) {
			uint64_t now_ns = thread == 1 ? 0 : (1 + draw(&run, 50)) * MS;

			add_process(&run, draw(&run, 6), now_ns);
			while (now_ns < 300 * MS)
				now_ns = add_wait(&run, calls[draw(&run, ARRAY_SIZE(calls))],
						  "other",
						  (struct capture_event){
							  .thread = thread,
							  .start_ns = now_ns + draw(&run, 3) * MS,
							  .duration_ns = (1 + draw(&run, 4)) * MS,
							  .weight_ns = draw(&run, 2) * 5 * MS,
							  .waker = 1 + draw(&run, 5) });
			*end_of(&run, thread) = 400 * MS;
		}
		diagnose(&run);
		assert_path_sums(run.findings, 400 * MS);
	}
}

struct load {
	uint64_t fault_ns, other_ns, think_ns;
	size_t workers, clients; /* with no clients, arrivals come by chance */
	double interval_ns;
};

static size_t earliest(const uint64_t *times_ns, size_t count)
{
	size_t first = 0;

	for (size_t i = 1; i < count; i++)
		first = times_ns[i] < times_ns[first] ? i : first;
	return first;
}

static uint64_t vary(struct run *run, uint64_t ns)
{
	return ns * (90 + draw(run, 21)) / 100;
}

/* Returns the mean latency. */
static double add_traffic(struct run *run, struct load load, size_t count)
{
	uint32_t process = builder_process(run->builder, 100, "app");
	uint64_t free_ns[4] = {}, due_ns[16] = {}, total_ns = 0;

	for (size_t i = 0; i < load.workers; i++)
		builder_thread(run->builder, process, 100 + i, "app");
	capture_add(run->builder->writer, TABLE_SERVICES,
		    &(struct capture_service){ process, 0, RESOURCE_TCP, "127.0.0.1:80" });
	for (size_t i = 1; i <= count; i++) {
		size_t client = earliest(due_ns, load.clients),
		       worker = earliest(free_ns, load.workers);
		uint64_t start_ns = due_ns[client], read_ns = MAX(start_ns, free_ns[worker]);
		uint64_t now_ns =
			add_sleep(run, 1 + worker, "fault", read_ns, vary(run, load.fault_ns));
		uint64_t end_ns =
			add_sleep(run, 1 + worker, "other", now_ns, vary(run, load.other_ns));
		double chance = (double)(1 + draw(run, 10000)) / 10001;

		capture_add(
			run->builder->writer, TABLE_SOCKET_REQUESTS,
			&(struct capture_socket_request){ .start_ns = start_ns,
							  .duration_ns = end_ns - start_ns,
							  .weight_ns = end_ns - start_ns,
							  .read_ns = read_ns - start_ns,
							  .reply_ns = end_ns - start_ns,
							  .connection = load.clients ? client : i,
							  .key = i,
							  .service = 1,
							  .thread = 1 + worker,
							  .reply_thread = 1 + worker });
		total_ns += end_ns - start_ns;
		free_ns[worker] = end_ns;
		due_ns[client] = load.clients
					 ? end_ns + load.think_ns
					 : start_ns + (uint64_t)(-log(chance) * load.interval_ns);
	}
	return (double)total_ns / (double)count;
}

/* How far the predicted gain is from the true one, as a part of that. */
static double error_of(uint64_t seed, bool closed)
{
	RUN(run, seed, true);
	RUN(fixed, seed, false);
	struct load load = { .fault_ns = (5 + draw(&run, 30)) * MS };

	load.other_ns = (2 + draw(&run, 20)) * MS;
	load.workers = 1 + draw(&run, 4);
	load.clients = closed ? 1 + draw(&run, 16) : 0;
	load.think_ns = draw(&run, 2) ? 100 * NS_PER_US : draw(&run, 100 * MS);
	/* From 30% busy to 120%. */
	load.interval_ns = (double)(load.fault_ns + load.other_ns) * 100 /
			   (double)(load.workers * (30 + draw(&run, 90)));
	fixed.seed = run.seed;

	double mean_ns = add_traffic(&run, load, 400), fixed_ns = add_traffic(&fixed, load, 400);
	const struct finding *fault = diagnose(&run);

	diagnose(&fixed);
	assert_int_equal(fault->predicted.figure, PREDICTED_MEAN);
	return fabs((double)fault->predicted.ns - fixed_ns) / (mean_ns - fixed_ns);
}

static void test_a_server_gains_what_is_predicted_under_open_and_closed_load(void **state)
{
	(void)state;
	int within_a_tenth = 0, within_a_fifth = 0;

	for (uint64_t seed = 1; seed <= 50; seed++) {
		double error = error_of(seed, seed % 2);

		within_a_tenth += error <= 0.1;
		within_a_fifth += error <= 0.2;
	}
	assert_in_range(within_a_tenth, 40, 50);
	assert_in_range(within_a_fifth, 45, 50);
}

static void test_a_few_requests_give_no_figure(void **state)
{
	(void)state;
	RUN(run, 1ULL, true);

	add_traffic(&run, (struct load){ 9000 * MS, MS, .workers = 1, .clients = 1 }, 4);
	assert_int_equal(diagnose(&run)->predicted.figure, PREDICTED_NOTHING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_a_script_is_predicted_to_take_what_it_takes_without_the_fault),
		cmocka_unit_test(test_jobs_move_into_the_slot_that_the_fault_held),
		cmocka_unit_test(
			test_the_path_sums_to_the_elapsed_time_whoever_is_said_to_wake_whom),
		cmocka_unit_test(test_a_server_gains_what_is_predicted_under_open_and_closed_load),
		cmocka_unit_test(test_a_few_requests_give_no_figure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
