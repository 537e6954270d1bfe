/* The histogram's buckets, and requests across the cut between two windows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/sockets/shared.h"
#include "capture/merge.h"
#include "capture/writer.h"

enum {
	WINDOW_NS = 1000
};

static void test_every_duration_lies_in_its_narrow_bucket(void **state)
{
	(void)state;
	for (uint64_t ns = 0; ns < 1ULL << 59; ns += ns / 37 + 1) {
		uint64_t low_ns = bucket_low_ns(bucket_index(ns));
		uint64_t high_ns = bucket_low_ns(bucket_index(ns) + 1);

		assert_in_range(ns, low_ns, high_ns - 1);
		assert_true(high_ns - low_ns == 1024 || high_ns - low_ns <= low_ns / 16);
	}
}

static struct error *window_with(struct capture_socket_request request, struct capture **out)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = NULL;

	assert_null(capture_writer_create(NULL, &writer));
	request.service = request.connection = 1;
	request.weight_ns = request.duration_ns;
	capture_add(writer, TABLE_PROCESSES, &(struct capture_process){ .pid = 7 });
	capture_add(writer, TABLE_SERVICES, &(struct capture_service){ .process = 1 });
	capture_add(writer, TABLE_SOCKET_REQUESTS, &request);
	capture_add(
		writer, TABLE_BUCKETS,
		&(struct capture_bucket){
			.service = 1, .outcome = request.outcome, .high_ns = 4096, .count = 1 });
	return capture_writer_finish(writer, &(struct capture_info){ .window_ns = WINDOW_NS }, out);
}

/* It arrives at 600, is read at 1100, and is answered at 2300. */
static struct capture *merge_three_windows(uint64_t gap_ns)
{
	const struct capture_socket_request parts[] = {
		{ .start_ns = 600,
		  .duration_ns = 400,
		  .read_ns = 400,
		  .reply_ns = 400,
		  .outcome = OUTCOME_OPEN_AT_END,
		  .flags = EVENT_CLIPPED_END },
		{ .duration_ns = WINDOW_NS,
		  .earlier_ns = 400,
		  .read_ns = 100,
		  .reply_ns = WINDOW_NS,
		  .outcome = OUTCOME_OPEN_AT_END,
		  .flags = EVENT_CLIPPED_START | EVENT_CLIPPED_END },
		{ .duration_ns = 300,
		  .earlier_ns = 1400,
		  .reply_ns = 250,
		  .flags = EVENT_CLIPPED_START },
	};
	_cleanup_(merger_destroyp) struct merger *merger = merger_create();

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		_cleanup_(capture_destroyp) struct capture *window = NULL;

		assert_null(window_with(parts[i], &window));
		assert_null(merger_add(merger, window, i * (WINDOW_NS + gap_ns)));
	}
	return merger_finish(merger);
}

static void test_request_that_cuts_went_through_is_one_row(void **state)
{
	_cleanup_(capture_destroyp) struct capture *whole = merge_three_windows(0);
	const struct capture_socket_request *request = &whole->socket_requests.items[1];

	(void)state;
	assert_int_equal(whole->services.count, 2);
	assert_int_equal(whole->buckets.count, 2);
	assert_int_equal(whole->buckets.items[1].outcome, OUTCOME_ANSWERED);
	assert_int_equal(whole->socket_requests.count, 2);
	assert_int_equal(request->start_ns, 600);
	assert_int_equal(request->duration_ns, 1700);
	assert_int_equal(request->weight_ns, 1700);
	assert_int_equal(request->read_ns, 500);
	assert_int_equal(request->reply_ns, 1650);
	assert_int_equal(request->flags | request->earlier_ns, 0);
}

static void test_nothing_is_joined_across_a_gap(void **state)
{
	_cleanup_(capture_destroyp) struct capture *whole = merge_three_windows(1000000000);

	(void)state;
	assert_int_equal(whole->buckets.count, 4);
	assert_int_equal(whole->socket_requests.count, 4);
}

static void test_reply_that_went_on_after_a_cut_is_one_row(void **state)
{
	const struct capture_socket_request parts[] = {
		{ .start_ns = 600,
		  .duration_ns = 100,
		  .reply_ns = 100,
		  .key = 5,
		  .flags = SOCKET_PROVISIONAL },
		{ .duration_ns = 300, .earlier_ns = 400, .key = 5, .flags = EVENT_CLIPPED_START },
	};
	_cleanup_(merger_destroyp) struct merger *merger = merger_create();

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		_cleanup_(capture_destroyp) struct capture *window = NULL;

		assert_null(window_with(parts[i], &window));
		assert_null(merger_add(merger, window, i * WINDOW_NS));
	}

	_cleanup_(capture_destroyp) struct capture *whole = merger_finish(merger);

	assert_int_equal(whole->socket_requests.count, 2);
	assert_int_equal(whole->socket_requests.items[1].duration_ns, 700);
	assert_int_equal(whole->socket_requests.items[1].weight_ns, 700);
	assert_int_equal(whole->socket_requests.items[1].reply_ns, 100);
}

static void test_request_read_after_its_end_is_refused(void **state)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_error_ struct error *error = window_with(
		(struct capture_socket_request){ .duration_ns = 10, .read_ns = 11 }, &capture);

	(void)state;
	assert_non_null(error);
	assert_non_null(strstr(error->message, "disagree"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_duration_lies_in_its_narrow_bucket),
		cmocka_unit_test(test_request_that_cuts_went_through_is_one_row),
		cmocka_unit_test(test_nothing_is_joined_across_a_gap),
		cmocka_unit_test(test_reply_that_went_on_after_a_cut_is_one_row),
		cmocka_unit_test(test_request_read_after_its_end_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
