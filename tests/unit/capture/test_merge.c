#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/merge.h"
#include "capture/schema.h"
#include "unit/lib/capture_builder.h"

#define MS NS_PER_MS

enum {
	WORKER = 1,
	BOTH_ENDS = EVENT_CLIPPED_START | EVENT_CLIPPED_END
};

static struct builder *window_with_worker(void)
{
	struct builder *builder = builder_create(NULL, NS_PER_S);

	builder_thread(builder, builder_process(builder, 100, "shop"), 101, "worker");
	return builder;
}

static struct builder *with_wait(struct builder *builder, uint64_t start_ms, uint64_t end_ms,
				 uint16_t flags)
{
	bool open = flags & EVENT_CLIPPED_END;

	builder_event(builder, (struct capture_event){
				       .thread = WORKER,
				       .state = STATE_BLOCKED,
				       .start_ns = start_ms * MS,
				       .duration_ns = (end_ms - start_ms) * MS,
				       .flags = flags,
				       .user_stack = builder_stack(builder, "main;take"),
				       .holder = open ? WORKER : 0,
				       .wake_source = open ? WAKE_UNKNOWN : WAKE_TIMER,
			       });
	return builder;
}

static void add(struct merger *merger, struct builder *builder, uint64_t start_ms)
{
	_cleanup_(capture_destroyp) struct capture *window = builder_finish(builder);

	assert_null(merger_add(merger, window, start_ms * MS));
}

#define NEW_MERGER _cleanup_(merger_destroyp) struct merger *merger = merger_create()
#define FINISH _cleanup_(capture_destroyp) struct capture *whole = merger_finish(merger)

static void test_a_wait_through_three_windows_is_one_event_of_one_thread(void **state)
{
	NEW_MERGER;

	(void)state;
	add(merger, with_wait(window_with_worker(), 600, 1000, EVENT_CLIPPED_END), 5000);
	add(merger, with_wait(window_with_worker(), 0, 1000, BOTH_ENDS), 6002);
	add(merger, with_wait(window_with_worker(), 0, 100, EVENT_CLIPPED_START), 6999);

	FINISH;
	const struct capture_event *wait = &whole->events.items[1];
	const struct capture_thread *thread = &whole->threads.items[WORKER];

	assert_int_equal(whole->format, CAPTURE_FORMAT_VERSION);
	assert_int_equal(whole->info.window_ns, 3000 * MS);
	assert_int_equal(whole->threads.count, 2);
	assert_int_equal(whole->stacks.count, 3);
	assert_int_equal(thread->end_ns - thread->start_ns, 3000 * MS);
	assert_int_equal(thread->state_ns[STATE_BLOCKED], 1500 * MS);
	assert_int_equal(thread->state_ns[STATE_RUNNING], 1500 * MS);
	assert_int_equal(whole->events.count, 2);
	assert_int_equal(wait->start_ns, 600 * MS);
	assert_int_equal(wait->duration_ns, 1500 * MS);
	assert_int_equal(wait->weight_ns, 1500 * MS);
	assert_int_equal(wait->flags, 0);
	assert_int_equal(wait->holder, 0);
	assert_int_equal(wait->wake_source, WAKE_TIMER);
}

static void test_a_wait_whose_tail_was_not_sampled_does_not_look_stuck(void **state)
{
	NEW_MERGER;

	(void)state;
	add(merger, with_wait(window_with_worker(), 600, 1000, EVENT_CLIPPED_END), 0);
	add(merger, with_wait(window_with_worker(), 500, 1000, EVENT_CLIPPED_END), 1000);

	FINISH;

	assert_int_equal(whole->events.count, 3);
	assert_int_equal(whole->events.items[1].flags, 0);
	assert_int_equal(whole->events.items[1].holder, 0);
	assert_int_equal(whole->events.items[2].start_ns, 1500 * MS);
	assert_int_equal(whole->events.items[2].flags, EVENT_CLIPPED_END);
}

static void test_nothing_is_joined_across_a_gap_and_a_note_says_so(void **state)
{
	NEW_MERGER;

	(void)state;
	add(merger, with_wait(window_with_worker(), 0, 1000, BOTH_ENDS), 0);
	add(merger, with_wait(window_with_worker(), 0, 1000, BOTH_ENDS), 4000);

	FINISH;

	assert_int_equal(whole->info.window_ns, 5000 * MS);
	assert_int_equal(whole->threads.count, 3);
	assert_int_equal(whole->events.items[2].start_ns, 4000 * MS);
	assert_int_equal(whole->events.items[2].thread, 2);
	assert_non_null(strstr(whole->notes.items[1].text, "no capture covers 3.0 s"));
}

static void test_a_reused_tid_is_another_thread(void **state)
{
	struct builder *first = window_with_worker(), *second = window_with_worker();
	NEW_MERGER;

	(void)state;
	first->threads.items[WORKER].end_ns = 900 * MS;
	second->threads.items[WORKER].start_ns = 100 * MS;
	add(merger, first, 0);
	add(merger, second, 1000);

	FINISH;

	assert_int_equal(whole->threads.count, 3);
	assert_int_equal(whole->threads.items[2].start_ns, 1100 * MS);
}

static void test_ids_follow_their_rows_and_notes_are_said_once(void **state)
{
	struct builder *first = window_with_worker(), *second = window_with_worker();
	uint32_t frames[CAPTURE_MAX_DEPTH];
	NEW_MERGER;

	(void)state;
	builder_stack(first, "other;functions;first");
	capture_add(first->writer, TABLE_NOTES, &(struct capture_note){ "3 stacks are cut: why" });
	capture_add(second->writer, TABLE_NOTES, &(struct capture_note){ "5 stacks are cut: why" });
	add(merger, first, 0);
	add(merger, with_wait(second, 10, 20, 0), 1000);

	FINISH;

	assert_int_equal(capture_stack_frames(whole, whole->events.items[1].user_stack, frames), 2);
	assert_string_equal(whole->frames.items[frames[1]].name, "take");
	assert_int_equal(whole->notes.count, 2);
}

static void test_times_that_overflow_together_are_refused(void **state)
{
	_cleanup_(capture_destroyp) struct capture *window = builder_finish(window_with_worker());
	NEW_MERGER;

	(void)state;
	assert_null(merger_add(merger, window, 0));

	_cleanup_error_ struct error *error = merger_add(merger, window, UINT64_MAX - 1);

	assert_non_null(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_wait_through_three_windows_is_one_event_of_one_thread),
		cmocka_unit_test(test_a_wait_whose_tail_was_not_sampled_does_not_look_stuck),
		cmocka_unit_test(test_nothing_is_joined_across_a_gap_and_a_note_says_so),
		cmocka_unit_test(test_a_reused_tid_is_another_thread),
		cmocka_unit_test(test_ids_follow_their_rows_and_notes_are_said_once),
		cmocka_unit_test(test_times_that_overflow_together_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
