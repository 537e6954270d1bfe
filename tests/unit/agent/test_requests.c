#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "agent/metrics/ports.h"
#include "unit/lib/capture_builder.h"

#define MS NS_PER_MS
#define NEW_TABLE(services)                                                                      \
	_cleanup_(series_table_deinit) struct series_table table = { .max_services = (services), \
								     .expire_ns = 10 * NS_PER_S }

/* One second of a server whose one thread is number 1. */
static struct builder *begin(void)
{
	struct builder *builder = builder_create(NULL, NS_PER_S);

	builder_thread(builder, builder_process(builder, 7, "shop"), 7, "shop");
	return builder;
}

static uint32_t listen_on(struct builder *builder, const char *address)
{
	return capture_add(builder->writer, TABLE_SERVICES,
			   &(struct capture_service){ .process = 1,
						      .type = strchr(address, ':') ? RESOURCE_TCP
										   : RESOURCE_UNIX,
						      .listen = address });
}

static void count(struct builder *builder, uint32_t service, uint64_t number, uint64_t ns,
		  enum request_outcome outcome)
{
	capture_add(builder->writer, TABLE_BUCKETS,
		    &(struct capture_bucket){ .low_ns = ns,
					      .high_ns = ns + ns / 16,
					      .service = service,
					      .outcome = outcome,
					      .count = number,
					      .total_ns = number * ns });
}

/* A request that spends all of this part in one call. */
static void sample(struct builder *builder, struct capture_socket_request row, const char *call,
		   const char *stack)
{
	row.weight_ns = row.reply_ns = row.duration_ns;
	row.service = row.thread = row.reply_thread = row.key = row.connection = 1;
	capture_add(builder->writer, TABLE_SOCKET_REQUESTS, &row);
	builder_event(builder,
		      (struct capture_event){ .thread = 1,
					      .state = STATE_BLOCKED,
					      .wake_source = WAKE_INTERRUPT,
					      .start_ns = row.start_ns,
					      .duration_ns = row.duration_ns,
					      .call = builder_call(builder, call),
					      .user_stack = builder_stack(builder, stack) });
}

static void finish(struct series_table *table, struct builder *builder, uint64_t second)
{
	_cleanup_(chunk_releasep) struct chunk *chunk =
		chunk_create(builder_finish(builder), second * NS_PER_S);
	_cleanup_(interval_destroyp) struct interval *interval = NULL;
	_cleanup_vec_ spike_vec spikes = {};

	assert_null(interval_create(chunk, NULL, "/nonexistent", &interval));

	_cleanup_free_ struct series **rows =
		series_assign(table, &interval->services, chunk_end_ns(chunk));

	ports_add(table, rows, interval, &spikes);
}

/* NAN if there is no such series. */
static double value(const struct series_table *table, const char *name, const char *labels)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_free_ char *wanted = xasprintf("\nwallprof_%s{comm=\"shop\",%s} ", name, labels);
	size_t size;
	FILE *out = open_memstream(&text, &size);

	series_write(table, out);
	fclose(out);

	const char *found = strstr(text, wanted);

	return found ? strtod(found + strlen(wanted), NULL) : NAN;
}

#define assert_value(name, labels, wanted) \
	assert_true(fabs(value(&table, name, labels) - (wanted)) < 1e-6)
#define assert_cause(cause, wanted) \
	assert_value("request_seconds_total", "port=\"80\",cause=\"" cause "\"", wanted)

static void test_the_addresses_of_a_port_add_up_and_only_answers_have_a_latency(void **state)
{
	struct builder *builder = begin();
	NEW_TABLE(10);

	(void)state;
	count(builder, listen_on(builder, "0.0.0.0:80"), 1000, 2 * MS, OUTCOME_ANSWERED);
	count(builder, listen_on(builder, "[::]:80"), 10, 30 * MS, OUTCOME_ANSWERED);
	count(builder, 1, 3, 500 * MS, OUTCOME_HUNG_UP);
	count(builder, 1, 4, 500 * MS, OUTCOME_OPEN_AT_END);
	count(builder, listen_on(builder, "[::]:50051"), 9, MS, OUTCOME_HTTP2);
	count(builder, listen_on(builder, "/run/a\"b\n"), 1, MS, OUTCOME_ANSWERED);
	finish(&table, builder, 0);
	assert_value("request_duration_seconds_bucket", "port=\"80\",le=\"0.025\"", 1000);
	assert_value("request_duration_seconds_count", "port=\"80\"", 1010);
	assert_value("request_duration_seconds_sum", "port=\"80\"", 2.3);
	assert_value("unanswered_requests_total", "port=\"80\"", 3);
	assert_cause("other", 2.3);
	assert_cause("lock", 0);
	assert_true(isnan(value(&table, "request_spikes_total", "port=\"50051\"")));
	assert_null(strchr(table.rows.items[0]->ports.items[2]->name, '\n'));
}

static void test_a_request_through_three_intervals_counts_once_with_the_causes_of_each(void **state)
{
	static const char *const lock = "main;take;libc.so.6`pthread_mutex_lock";
	const struct capture_socket_request parts[] = {
		{ .start_ns = 500 * MS,
		  .duration_ns = 500 * MS,
		  .flags = EVENT_CLIPPED_END,
		  .outcome = OUTCOME_OPEN_AT_END },
		{ .earlier_ns = 500 * MS,
		  .duration_ns = NS_PER_S,
		  .flags = EVENT_CLIPPED_START | EVENT_CLIPPED_END,
		  .outcome = OUTCOME_OPEN_AT_END },
		{ .earlier_ns = 1500 * MS,
		  .duration_ns = 100 * MS,
		  .flags = EVENT_CLIPPED_START | SOCKET_PROVISIONAL },
	};
	NEW_TABLE(10);

	(void)state;
	for (size_t i = 0; i <= ARRAY_SIZE(parts); i++) {
		struct builder *builder = begin();

		assert_true(isnan(value(&table, "request_duration_seconds_count", "port=\"80\"")));
		listen_on(builder, "0.0.0.0:80");
		if (i == ARRAY_SIZE(parts))
			count(builder, 1, 1, 1600 * MS, OUTCOME_ANSWERED);
		else if (i == 1)
			sample(builder, parts[i], "futex", lock);
		else
			sample(builder, parts[i], "clock_nanosleep", "main;nap");
		finish(&table, builder, i);
	}
	assert_value("request_duration_seconds_count", "port=\"80\"", 1);
	assert_cause("lock", 1);
	assert_cause("sleep", 0.6);
}

static void test_a_long_poll_is_left_out_even_if_it_is_counted_an_interval_later(void **state)
{
	NEW_TABLE(10);

	(void)state;
	for (int second = 0; second < 2; second++) {
		struct builder *builder = begin();

		count(builder, listen_on(builder, "0.0.0.0:80"), 50, MS, OUTCOME_ANSWERED);
		count(builder, 1, 2 * second, 800 * MS, OUTCOME_ANSWERED);
		sample(builder,
		       (struct capture_socket_request){ .start_ns = MS,
							.duration_ns = 800 * MS,
							.flags = second ? 0 : SOCKET_PROVISIONAL },
		       "epoll_wait", "main;libc.so.6`epoll_wait");
		finish(&table, builder, second);
	}
	assert_value("request_duration_seconds_count", "port=\"80\"", 100);
	assert_value("request_duration_seconds_sum", "port=\"80\"", 0.1);
}

static void test_ports_beyond_the_cap_share_a_series_and_closed_ones_expire(void **state)
{
	struct builder *builder = begin();
	NEW_TABLE(2);

	(void)state;
	for (int port = 80; port < 180; port++) {
		_cleanup_free_ char *address = xasprintf("0.0.0.0:%d", port);

		count(builder, listen_on(builder, address), 200 - port, MS, OUTCOME_ANSWERED);
	}
	finish(&table, builder, 0);
	assert_int_equal(table.rows.items[0]->ports.count, 3);
	assert_value("request_duration_seconds_count", "port=\"other\"", (21 + 118) * 98 / 2.0);

	builder = begin();
	listen_on(builder, "0.0.0.0:80");
	finish(&table, builder, 11);
	assert_value("request_duration_seconds_count", "port=\"80\"", 120);
	assert_true(isnan(value(&table, "request_duration_seconds_count", "port=\"81\"")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_the_addresses_of_a_port_add_up_and_only_answers_have_a_latency),
		cmocka_unit_test(
			test_a_request_through_three_intervals_counts_once_with_the_causes_of_each),
		cmocka_unit_test(
			test_a_long_poll_is_left_out_even_if_it_is_counted_an_interval_later),
		cmocka_unit_test(test_ports_beyond_the_cap_share_a_series_and_closed_ones_expire),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
