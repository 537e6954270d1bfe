/* Every instant of a request has one cause, on captures made by hand and by chance. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "diagnose/requests/services.h"
#include "unit/lib/scene.h"

#define NAP "main;handle;libc.so.6`clock_nanosleep"

struct analysis {
	struct traffic *traffic;
	struct service_report report;
};

static void analysis_deinit(struct analysis *analysis)
{
	service_report_deinit(&analysis->report);
	traffic_destroy(analysis->traffic);
}

static uint32_t add_service(struct scene *scene)
{
	return capture_add(scene->builder->writer, TABLE_SERVICES,
			   &(struct capture_service){
				   .process = 1, .type = RESOURCE_TCP, .listen = "127.0.0.1:80" });
}

/* Unless told, it is of service 1, has a connection of its own, and is answered at its end. */
static void add_request(struct scene *scene, struct capture_socket_request row)
{
	row.service = row.service ?: 1;
	row.weight_ns = row.weight_ns ?: row.duration_ns;
	row.reply_ns = row.reply_ns ?: row.duration_ns;
	row.reply_thread = row.reply_thread ?: row.thread;
	row.connection = row.connection ?: row.key;
	capture_add(scene->builder->writer, TABLE_SOCKET_REQUESTS, &row);
}

static void add_call(struct scene *scene, const char *peer, struct capture_socket_call row)
{
	row.weight_ns = row.duration_ns;
	row.answer_ns = row.answer_ns ?: row.duration_ns;
	row.read_thread = row.read_thread ?: row.thread;
	row.peer = builder_resource(scene->builder,
				    (struct capture_resource){ .type = RESOURCE_TCP,
							       .flags = RESOURCE_OUTBOUND,
							       .name = peer });
	capture_add(scene->builder->writer, TABLE_SOCKET_CALLS, &row);
}

static void add_nap(struct scene *scene, uint32_t thread, uint64_t start_ns, uint64_t duration_ns)
{
	scene_add(scene, (struct wait){ .call = "clock_nanosleep",
					.stack = NAP,
					.event = { .thread = thread,
						   .state = STATE_BLOCKED,
						   .start_ns = start_ns,
						   .duration_ns = duration_ns,
						   .wake_source = WAKE_TIMER } });
}

static const struct cause *analyse(struct scene *scene, struct analysis *analysis)
{
	scene_diagnose(scene);
	analysis->traffic = traffic_create(scene->view);
	service_report_init(&analysis->report, analysis->traffic,
			    (struct request_scope){ .service = 1 }, 3);
	return analysis->report.all.causes.items;
}

#define ANALYSIS(name) _cleanup_(analysis_deinit) struct analysis name

static uint64_t draw(uint64_t *seed, uint64_t below)
{
	return hash_number(++*seed) % below;
}

/* Waits of every sort, some of them samples, that other threads end at random: cycles too. */
static void add_random_life(struct scene *scene, uint32_t thread, uint64_t *seed)
{
	static const struct wait sorts[] = {
		{ .call = "futex",
		  .stack = MUTEX,
		  .resource = { .type = RESOURCE_FUTEX, .name = "lock" } },
		{ .call = "futex", .stack = "main;take;libc.so.6`pthread_cond_wait" },
		{ .call = "clock_nanosleep", .stack = NAP },
		{ .call = "epoll_wait", .stack = "main;loop;libc.so.6`epoll_wait" },
		{ .call = "recvfrom",
		  .stack = "main;ask;libc.so.6`recv",
		  .resource = { .type = RESOURCE_TCP,
				.flags = RESOURCE_OUTBOUND,
				.name = "db:1" } },
	};

	for (uint64_t now_ns = 0; now_ns < 950 * MS; now_ns += draw(seed, 3 * MS)) {
		struct wait wait = sorts[draw(seed, ARRAY_SIZE(sorts))];
		enum thread_state state = draw(seed, 3) ? STATE_BLOCKED : draw(seed, STATE_COUNT);
		uint64_t ns =
			state == STATE_RUNNING ? 0 : 1 + draw(seed, draw(seed, 3) ? 40 * MS : MS);
		bool by_thread = state == STATE_BLOCKED && draw(seed, 4);

		if (state == STATE_RUNNING) {
			builder_event(
				scene->builder,
				(struct capture_event){ .thread = thread, .start_ns = now_ns++ });
			continue;
		}
		wait.event =
			(struct capture_event){ .thread = thread,
						.state = state,
						.start_ns = now_ns,
						.duration_ns = ns,
						.weight_ns = ns < MS ? MS : ns,
						.task = draw(seed, 8) ? 0 : 1 + draw(seed, 3),
						.wake_source = by_thread ? WAKE_THREAD : WAKE_TIMER,
						.waker = by_thread ? 1 + draw(seed, 4) : 0 };
		scene_add(scene, wait);
		now_ns += ns;
	}
}

static void add_random_traffic(struct scene *scene, uint64_t *seed)
{
	enum {
		COUNT = 60
	};

	for (uint64_t key = 1; key <= COUNT; key++) {
		uint64_t ns = 1 + draw(seed, draw(seed, 4) ? 200 * MS : MS),
			 start_ns = draw(seed, 790 * MS);

		add_request(scene, (struct capture_socket_request){
					   .start_ns = start_ns,
					   .duration_ns = ns,
					   .weight_ns = ns < MS ? MS : ns,
					   .read_ns = draw(seed, ns),
					   .received_ns = draw(seed, 4) ? 0 : draw(seed, ns),
					   .handover_ns = draw(seed, ns),
					   .reply_ns = ns - draw(seed, ns) / 8,
					   .stalled_ns = draw(seed, 4) ? 0 : draw(seed, ns),
					   .key = key,
					   .service = 1 + draw(seed, 2),
					   .task = draw(seed, 6) ? 0 : 1 + draw(seed, 3),
					   .thread = draw(seed, 5),
					   .reply_thread = draw(seed, 3) ? 0 : draw(seed, 5),
					   .outcome = draw(seed, 8) ? 0 : draw(seed, 5) });
		for (uint64_t calls = draw(seed, 4); calls--;)
			add_call(scene, "db:1",
				 (struct capture_socket_call){
					 .start_ns = start_ns + draw(seed, ns),
					 .duration_ns = 1 + draw(seed, ns) / 20,
					 .connect_ns = draw(seed, MS),
					 .key = draw(seed, 2 * COUNT),
					 .parent_key = draw(seed, 2) ? key : 0,
					 .thread = 1 + draw(seed, 4),
					 .retransmits = !draw(seed, 5) });
	}
}

static void assert_waterfall_is_whole(const struct traffic *traffic, uint32_t id)
{
	const struct request_model *model = traffic->model;
	_cleanup_(ledger_deinit) struct ledger ledger;
	uint64_t now_ns = model->requests.items[id].start_ns;

	ledger_init_waterfall(&ledger, traffic->view, model, id);
	vec_for_each(segment, &ledger.segments) {
		if (!segment->leaf)
			continue;
		assert_int_equal(segment->from_ns, now_ns);
		now_ns = segment->to_ns;
	}
	assert_int_equal(now_ns, model->requests.items[id].end_ns);
}

/* Before any rounding or scaling, which could hide lost time. */
static void assert_ledger_balances(const struct traffic *traffic, struct id_list ids)
{
	const struct request_model *model = traffic->model;
	_cleanup_(ledger_deinit) struct ledger ledger;
	double latency_ns = 0, own_ns = 0, cause_ns = 0;

	ledger_init(&ledger, traffic->view, model, ids);
	for (size_t i = 0; i < ids.count; i++)
		latency_ns += model->requests.items[ids.ids[i]].count *
			      (double)request_duration_ns(&model->requests.items[ids.ids[i]]);
	for (uint32_t id = 1; id < ledger.steps.count; id++) {
		own_ns += ledger.steps.items[id].own_ns;
		cause_ns += ledger.steps.items[id].cause == id ? ledger.steps.items[id].ns : 0;
	}
	assert_true(fabs(own_ns - latency_ns) <= 1e-6 * latency_ns);
	assert_true(fabs(cause_ns - latency_ns) <= 1e-6 * latency_ns);
}

static void test_causes_of_random_requests_sum_to_their_latency(void **state)
{
	(void)state;
	for (uint64_t round = 1; round <= 40; round++) {
		SCENE(scene);
		ANALYSIS(analysis);
		uint64_t seed = round << 32, sum_ns = 0;

		add_service(&scene);
		add_service(&scene);
		for (uint32_t thread = 1; thread <= 4; thread++)
			add_random_life(&scene, thread, &seed);
		add_random_traffic(&scene, &seed);
		analyse(&scene, &analysis);
		assert_ledger_balances(analysis.traffic, analysis.report.all.ids);
		for (uint32_t id = 1; id < analysis.traffic->model->requests.count; id++) {
			assert_ledger_balances(analysis.traffic, (struct id_list){ &id, 1 });
			assert_waterfall_is_whole(analysis.traffic, id);
		}
		vec_for_each(cause, &analysis.report.all.causes)
			sum_ns += cause->request_ns;
		assert_true(sum_ns > 0);
		assert_int_equal(sum_ns, analysis.report.latencies.mean_ns);
	}
}

static void test_ledger_of_a_deep_queue_grows_with_its_length_only(void **state)
{
	enum {
		COUNT = 900
	};
	SCENE(scene);
	ANALYSIS(analysis);
	_cleanup_(ledger_deinit) struct ledger ledger;

	(void)state;
	add_service(&scene);
	for (uint64_t i = 0; i < COUNT; i++) {
		add_nap(&scene, 1, i * MS, MS);
		add_request(&scene, (struct capture_socket_request){ .duration_ns = (i + 1) * MS,
								     .read_ns = i * MS,
								     .key = i + 1,
								     .thread = 1 });
	}

	const struct cause *first = analyse(&scene, &analysis);

	assert_int_equal(first->finding.kind, KIND_SLEEP);
	assert_int_equal(first->request_ns - first->queued_ns, MS);
	assert_int_equal(first->queued_ns, (COUNT - 1) * MS / 2);
	ledger_init(&ledger, analysis.traffic->view, analysis.traffic->model,
		    analysis.report.all.ids);
	assert_in_range(ledger.segments.count, COUNT, 4 * COUNT);
}

static void test_calls_read_in_turn_count_only_for_the_last_to_answer(void **state)
{
	SCENE(scene);
	ANALYSIS(analysis);
	static const struct {
		const char *peer;
		uint64_t from_ms, answer_ms, read_ms;
	} calls[] = { { "quick:1", 0, 10, 10 },
		      { "slow:1", 10, 60, 60 },
		      { "middling:1", 60, 30, 60 } };

	(void)state;
	add_service(&scene);
	add_request(&scene, (struct capture_socket_request){
				    .duration_ns = 60 * MS, .key = 1, .thread = 1 });
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		add_call(&scene, calls[i].peer,
			 (struct capture_socket_call){ .duration_ns = calls[i].read_ms * MS,
						       .answer_ns = calls[i].answer_ms * MS,
						       .parent_key = 1,
						       .thread = 1 });
		if (calls[i].from_ms < calls[i].read_ms)
			scene_add(&scene,
				  (struct wait){ .call = "recvfrom",
						 .stack = "main;ask;libc.so.6`recv",
						 .resource = { .type = RESOURCE_TCP,
							       .flags = RESOURCE_OUTBOUND,
							       .name = calls[i].peer },
						 .event = { .thread = 1,
							    .state = STATE_BLOCKED,
							    .start_ns = calls[i].from_ms * MS,
							    .duration_ns = (calls[i].read_ms -
									    calls[i].from_ms) *
									   MS } });
	}

	const struct cause *first = analyse(&scene, &analysis);

	assert_string_equal(first->finding.resource, "slow:1");
	assert_int_equal(first->request_ns, 60 * MS);
}

static void test_retransmits_take_what_a_call_lasted_beyond_the_usual(void **state)
{
	SCENE(scene);
	ANALYSIS(analysis);

	(void)state;
	add_service(&scene);
	add_call(&scene, "far:1",
		 (struct capture_socket_call){
			 .start_ns = 500 * MS, .duration_ns = 10 * MS, .thread = 2 });
	add_request(&scene, (struct capture_socket_request){
				    .duration_ns = 210 * MS, .key = 1, .thread = 1 });
	add_call(&scene, "far:1",
		 (struct capture_socket_call){
			 .duration_ns = 210 * MS, .parent_key = 1, .thread = 1, .retransmits = 1 });

	const struct cause *causes = analyse(&scene, &analysis);

	assert_int_equal(causes[0].type, STEP_RETRANSMIT);
	assert_int_equal(causes[0].request_ns, 200 * MS);
	assert_int_equal(causes[1].type, STEP_PEER);
}

static void test_lock_keeps_a_branch_for_each_thing_that_its_holder_did(void **state)
{
	SCENE(scene);
	ANALYSIS(analysis);

	(void)state;
	add_service(&scene);
	add_request(&scene, (struct capture_socket_request){
				    .duration_ns = 100 * MS, .key = 1, .thread = 1 });
	scene_add(&scene, lock_wait("stock", (struct capture_event){ .thread = 1,
								     .duration_ns = 100 * MS,
								     .wake_source = WAKE_THREAD,
								     .waker = 2 }));
	add_nap(&scene, 2, 0, 70 * MS);

	const struct cause *first = analyse(&scene, &analysis);

	assert_int_equal(first->finding.branches.count, 2);
	assert_int_equal(first->finding.branches.items[0].link.kind, KIND_SLEEP);
	assert_in_range(first->finding.branches.items[0].share * (double)first->request_ns,
			70 * MS - 1, 70 * MS);
	assert_int_equal(first->finding.branches.items[1].link.kind, KIND_CPU);
	assert_int_equal(first->finding.chain.items[0].thread, 2);
}

static void test_lock_is_held_by_the_caller_and_not_by_the_peer_that_it_calls(void **state)
{
	SCENE(scene);
	ANALYSIS(analysis);
	const struct capture_resource peer = { .type = RESOURCE_TCP,
					       .flags = RESOURCE_OUTBOUND,
					       .name = "db:1" };

	(void)state;
	add_service(&scene);
	add_request(&scene, (struct capture_socket_request){
				    .duration_ns = 100 * MS, .key = 1, .thread = 1 });
	scene_add(&scene, lock_wait("stock", (struct capture_event){ .thread = 1,
								     .duration_ns = 100 * MS,
								     .wake_source = WAKE_THREAD,
								     .waker = 2 }));
	add_call(
		&scene, peer.name,
		(struct capture_socket_call){
			.duration_ns = 100 * MS, .key = 2, .thread = 2, .flags = SOCKET_INTERNAL });
	scene_add(&scene, (struct wait){ .call = "recvfrom",
					 .stack = "main;ask;libc.so.6`recv",
					 .resource = peer,
					 .event = { .thread = 2,
						    .state = STATE_BLOCKED,
						    .duration_ns = 100 * MS } });
	add_request(&scene, (struct capture_socket_request){ .service = add_service(&scene),
							     .duration_ns = 100 * MS,
							     .key = 2,
							     .thread = 3,
							     .flags = SOCKET_INTERNAL });
	add_nap(&scene, 3, 0, 100 * MS);

	const struct finding *first = &analyse(&scene, &analysis)->finding;

	assert_int_equal(first->chain.count, 2);
	assert_int_equal(first->chain.items[0].thread, 2);
	assert_string_equal(first->chain.items[0].resource, "db:1");
	assert_int_equal(first->chain.items[1].thread, 3);
	assert_int_equal(first->chain.items[1].kind, KIND_SLEEP);
}

static void test_named_lock_is_one_cause_wherever_it_is_taken(void **state)
{
	static const char *const stacks[] = { MUTEX, "main;other;libc.so.6`pthread_mutex_lock" };
	SCENE(scene);
	ANALYSIS(analysis);

	(void)state;
	add_service(&scene);
	for (uint32_t thread = 1; thread <= ARRAY_SIZE(stacks); thread++) {
		struct wait wait =
			lock_wait("stock", (struct capture_event){ .thread = thread,
								   .duration_ns = 100 * MS });

		wait.stack = stacks[thread - 1];
		scene_add(&scene, wait);
		add_request(&scene, (struct capture_socket_request){ .duration_ns = 100 * MS,
								     .key = thread,
								     .thread = thread });
	}
	assert_int_equal(analyse(&scene, &analysis)->request_ns, 100 * MS);
}

static void test_request_from_before_the_recording_is_not_held_by_its_client(void **state)
{
	static const char *const peers[] = { "127.0.0.1:80", "10.0.0.7:5432" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		SCENE(scene);
		struct builder *builder = scene.builder;
		uint32_t child = capture_add(
			builder->writer, TABLE_PROCESSES,
			&(struct capture_process){ .pid = 200, .parent_pid = 100, .comm = "curl" });

		add_service(&scene);
		add_request(&scene,
			    (struct capture_socket_request){ .duration_ns = NS_PER_S,
							     .key = 1,
							     .outcome = OUTCOME_OPEN_AT_END });
		scene_add(&scene,
			  (struct wait){
				  .call = "recvfrom",
				  .resource = { .type = RESOURCE_TCP,
						.flags = RESOURCE_OUTBOUND,
						.name = peers[i] },
				  .event = { .thread = builder_thread(builder, child, 200, "curl"),
					     .duration_ns = NS_PER_S,
					     .flags = EVENT_CLIPPED_START | EVENT_CLIPPED_END } });
		ANALYSIS(analysis);

		analyse(&scene, &analysis);
		assert_int_equal(analysis.traffic->model->requests.items[1].stuck, i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_causes_of_random_requests_sum_to_their_latency),
		cmocka_unit_test(test_ledger_of_a_deep_queue_grows_with_its_length_only),
		cmocka_unit_test(test_calls_read_in_turn_count_only_for_the_last_to_answer),
		cmocka_unit_test(test_retransmits_take_what_a_call_lasted_beyond_the_usual),
		cmocka_unit_test(test_lock_keeps_a_branch_for_each_thing_that_its_holder_did),
		cmocka_unit_test(test_lock_is_held_by_the_caller_and_not_by_the_peer_that_it_calls),
		cmocka_unit_test(test_named_lock_is_one_cause_wherever_it_is_taken),
		cmocka_unit_test(test_request_from_before_the_recording_is_not_held_by_its_client),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
