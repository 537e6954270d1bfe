#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "agent/flight.h"
#include "agent/metrics/usual_range.h"
#include "agent/spikes.h"
#include "capture/folder.h"
#include "unit/lib/capture_builder.h"
#include "unit/lib/empty_folder.h"

#define MS NS_PER_MS
#define INTERVAL_NS (10 * NS_PER_S)
#define EPOCH_NS (1773457800 * NS_PER_S)

enum {
	HOUR = 360, /* in intervals */
	DAY = 24 * HOUR,
};

struct server {
	struct usual_range range;
	struct spike spike; /* the last */
	uint64_t intervals, spikes;
	unsigned short seed[3];
};

/* An interval in which `fast` requests take 0.1 ms, and `slow` ones `ns`. */
static void serve(struct server *service, int fast, int slow, double ns)
{
	struct latency_point points[] = { { MS / 10, fast }, { (uint64_t)ns, slow } };
	const struct latencies latencies = { .points = { .items = points, .count = 2 },
					     .count = fast + slow };
	uint64_t start_ns = EPOCH_NS + service->intervals++ * INTERVAL_NS;
	struct spike spike = { .from_unix_ns = start_ns, .start_unix_ns = start_ns };

	if (!usual_range_add(&service->range, &latencies, &spike))
		return;
	service->spike = spike;
	service->spikes += !spike_goes_on(&spike);
}

static void serve_for(struct server *service, int intervals, uint64_t p99_ns)
{
	while (intervals--)
		serve(service, 980, 20, (double)p99_ns);
}

static double log_normal(struct server *service, double sigma)
{
	double radius = sqrt(-2 * log(1 - erand48(service->seed)));

	return exp(sigma * radius * cos(2 * M_PI * erand48(service->seed)));
}

static void test_a_day_of_a_steady_a_noisy_or_a_sparse_service_has_no_spike(void **state)
{
	struct server steady = {}, noisy = {}, quick = {}, sparse = {}, cron = {};

	(void)state;
	for (int i = 0; i < DAY; i++) {
		double daily = 2 + sin(2 * M_PI * i / DAY);

		serve(&steady, 980, 20, daily * 20 * MS * log_normal(&steady, 0.1));
		serve(&noisy, 980, 20, 20 * MS * log_normal(&noisy, 0.7));
		serve(&quick, 980, 20, i % 100 ? 0.2 * MS : 8 * MS);
		serve(&sparse, 30, i % 50 ? 0 : 4, 2000 * MS);
		serve(&cron, 980, 20, i % 6 ? 5 * MS : 300 * MS);
	}
	assert_int_equal(steady.spikes + noisy.spikes + quick.spikes + sparse.spikes + cron.spikes,
			 0);
}

static void test_an_incident_is_one_spike_until_it_gets_much_worse(void **state)
{
	struct server service = {};

	(void)state;
	serve_for(&service, 20, 5 * MS);
	serve_for(&service, 1, 9 * MS);
	serve_for(&service, 1, 5 * MS);
	for (int i = 0; i < 20; i++) {
		serve_for(&service, 2, 100 * MS);
		serve_for(&service, 1, 5 * MS);
	}
	assert_int_equal(service.spikes, 1);
	assert_int_equal(service.spike.start_unix_ns, EPOCH_NS + 22 * INTERVAL_NS);
	assert_int_equal(service.spike.usual_unix_ns, EPOCH_NS + 19 * INTERVAL_NS);
	assert_int_equal(service.spike.last_unix_ns, EPOCH_NS + 23 * INTERVAL_NS);
	assert_int_equal(service.range.limit_ns, 15 * MS);

	serve(&service, 0, 5, 900 * MS);
	assert_int_equal(service.spikes, 2);
	assert_int_equal(service.spike.usual_unix_ns, EPOCH_NS + 19 * INTERVAL_NS);

	serve_for(&service, HOUR, 900 * MS);
	assert_int_equal(service.spikes, 2);
	assert_int_equal(service.range.limit_ns, 2700 * MS);
}

static void test_a_restless_service_gets_only_so_many_spikes(void **state)
{
	struct server service = {};

	(void)state;
	for (int i = 0; i < DAY / 20; i++) {
		serve_for(&service, 19, 5 * MS);
		serve_for(&service, 1, 100 * MS);
	}
	assert_in_range(service.spikes, 96, 100);
}

static void add_interval(struct flight *flight, uint64_t number)
{
	struct builder *builder = builder_create(NULL, INTERVAL_NS);

	builder->info.start_unix_ns = EPOCH_NS + number * INTERVAL_NS;
	builder_thread(builder, builder_process(builder, 7, "shop"), 7, "shop");

	_cleanup_(chunk_releasep) struct chunk *chunk = chunk_create(builder_finish(builder), 0);

	flight_add(flight, chunk);
}

/* An agent that runs for four intervals, the last two of which are a spike. */
static struct spike_names run_agent(const struct agent_options *options, uint64_t first,
				    const char *comm)
{
	struct self_metrics self_metrics = {};
	_cleanup_(flight_destroyp) struct flight *flight = NULL;
	struct spike spike = { .port = "/run/x y",
			       .usual_unix_ns = EPOCH_NS + first * INTERVAL_NS,
			       .from_unix_ns = EPOCH_NS + (first + 3) * INTERVAL_NS - MS,
			       .last_unix_ns = EPOCH_NS + (first + 3) * INTERVAL_NS,
			       .start_unix_ns = EPOCH_NS + (first + 3) * INTERVAL_NS };

	snprintf(spike.comm, sizeof(spike.comm), "%s", comm ?: "");
	/* Its pod is replaced at each spike. */
	if (!strcmp(spike.comm, "restless"))
		snprintf(spike.replica, sizeof(spike.replica), "pod-%d", (int)first);
	assert_null(flight_create(options, &self_metrics, &flight));
	for (uint64_t i = first; i < first + 4; i++)
		add_interval(flight, i);
	if (comm)
		flight_add_spike(flight, &spike);
	return spike_names_of(&spike);
}

static bool is_kept(struct spike_names names)
{
	assert_int_equal(access(names.slow, F_OK), access(names.usual, F_OK));
	return !access(names.slow, F_OK);
}

static void test_spikes_outlast_the_other_captures_but_not_their_own_age(void **state)
{
	const struct agent_options options = { .folder = ".",
					       .interval_ns = INTERVAL_NS,
					       .keep_ns = 3 * INTERVAL_NS,
					       .keep_spikes_ns = DAY * INTERVAL_NS,
					       .max_disk_bytes = GIB };
	const struct spike_names names = run_agent(&options, 0, "../$(a)");
	struct capture_extent slow, usual;

	(void)state;
	assert_string_equal(names.slow, "spike-20260314T031030.000Z-_____a_-_run_x_y.wallprof");
	run_agent(&options, HOUR, NULL);
	assert_int_equal(empty_folder_count(), 4 + 2);
	assert_null(capture_measure(names.slow, &slow));
	assert_null(capture_measure(names.usual, &usual));
	assert_int_equal(slow.window_ns, 2 * INTERVAL_NS);
	assert_int_equal(usual.window_ns, INTERVAL_NS);
	run_agent(&options, DAY + 1, NULL);
	assert_false(is_kept(names));
}

static void test_a_spike_is_kept_though_its_usual_interval_is_gone(void **state)
{
	const struct agent_options options = { .folder = ".",
					       .interval_ns = INTERVAL_NS,
					       .keep_ns = INTERVAL_NS,
					       .keep_spikes_ns = DAY * INTERVAL_NS,
					       .max_disk_bytes = GIB };
	const struct spike_names names = run_agent(&options, 0, "shop");

	(void)state;
	assert_int_equal(access(names.slow, F_OK), 0);
	assert_int_not_equal(access(names.usual, F_OK), 0);
}

static void test_spikes_stay_within_half_of_the_disk_and_the_restless_go_first(void **state)
{
	struct agent_options options = { .folder = ".",
					 .interval_ns = INTERVAL_NS,
					 .keep_ns = DAY * INTERVAL_NS,
					 .keep_spikes_ns = DAY * INTERVAL_NS,
					 .max_disk_bytes = GIB };
	_cleanup_vec_ folder_entries entries = {};
	struct spike_names rare = run_agent(&options, 0, "rare"), restless[3];

	(void)state;
	options.max_disk_bytes = 6 * spikes_prune(&options, 0).bytes;
	for (size_t i = 0; i < ARRAY_SIZE(restless); i++)
		restless[i] = run_agent(&options, 4 + 4 * i, "restless");
	assert_true(is_kept(rare) && !is_kept(restless[0]) && is_kept(restless[1]) &&
		    is_kept(restless[2]));
	assert_null(folder_list(".", &entries));
	assert_int_equal(entries.count, 6);
}

static void test_replicas_that_spike_together_get_files_of_their_own(void **state)
{
	struct spike spike = {
		.comm = "shop", .port = "8000", .replica = "web-1", .start_unix_ns = EPOCH_NS
	};

	(void)state;
	assert_string_equal(spike_names_of(&spike).slow,
			    "spike-20260314T031000.000Z@web_1-shop-8000.wallprof");
	memset(spike.replica, 'r', sizeof(spike.replica) - 1);
	memset(spike.comm, 'c', sizeof(spike.comm) - 1);
	memset(spike.port, 'p', sizeof(spike.port) - 1);
	assert_non_null(strstr(spike_names_of(&spike).usual, "p.usual.wallprof"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_day_of_a_steady_a_noisy_or_a_sparse_service_has_no_spike),
		cmocka_unit_test(test_an_incident_is_one_spike_until_it_gets_much_worse),
		cmocka_unit_test(test_replicas_that_spike_together_get_files_of_their_own),
		cmocka_unit_test(test_a_restless_service_gets_only_so_many_spikes),
		cmocka_unit_test_setup_teardown(
			test_spikes_outlast_the_other_captures_but_not_their_own_age,
			empty_folder_enter, empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_a_spike_is_kept_though_its_usual_interval_is_gone, empty_folder_enter,
			empty_folder_leave),
		cmocka_unit_test_setup_teardown(
			test_spikes_stay_within_half_of_the_disk_and_the_restless_go_first,
			empty_folder_enter, empty_folder_leave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
