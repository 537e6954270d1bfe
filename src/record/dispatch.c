/* Reads the rings, and hands each record to the window that it belongs to. */
#include "base/units.h"
#include "record/events.h"
#include "record/stack_record.h"
#include "record/state.h"
#include "record/thresholds.h"

/* Records go on naming a thread after its exit: as the one that had the CPU before, for one. */
#define EXIT_GRACE_NS (100 * NS_PER_MS)

static void take_waker(struct recorder *recorder, struct window *window,
		       const struct observation *seen)
{
	const struct stack_record *record = seen->record;

	if (events_add_waker(window, seen) == WAKE_THREAD && !recorder->options.no_follow)
		follower_consider(&recorder->follower, recorder->tracer, &record->header.thread,
				  &record->other);
}

static void take_stack_record(void *context, const struct record_header *header)
{
	struct recorder *recorder = context;
	const struct stack_record *record = (const void *)header;
	const struct observation seen = { record, record_user_stack(record), record->stack_size,
					  0 };

	if (header->type == RECORD_WAIT || header->type == RECORD_CPU)
		pace_count(&recorder->pace, record);
	if (tracer_control(recorder->tracer)->threshold_shift)
		priority_adjust(&recorder->priority, true, 0);
	for_each_window(window, recorder) {
		bool inside = window_holds(window, header->time_ns);

		if (inside && header->type == RECORD_WAIT)
			thresholds_note_least(window, header->time_ns, record->least_shift);
		if (header->type == RECORD_WAIT || header->type == RECORD_CPU)
			events_add_spans(window, &seen);
		else if (header->type != RECORD_WAKER)
			events_complete_held(window, &seen);
		else if (inside)
			take_waker(recorder, window, &seen);
	}
}

static void take_record(void *context, const struct record_header *header)
{
	struct recorder *recorder = context;

	if (header->type == RECORD_RUNTIME)
		sources_call(&recorder->sources, take_runtime_record, header);
	else
		take_stack_record(recorder, header);
}

static void queue_ledger(void *context, const struct record_header *header)
{
	struct recorder *recorder = context;

	vec_push(&recorder->ledgers, *(const struct ledger_record *)header);
}

void dispatch_stacks(struct recorder *recorder)
{
	volatile struct recorder_control *control = tracer_control(recorder->tracer);

	tracer_read_stacks(recorder->tracer, take_record, recorder);
	priority_adjust(&recorder->priority,
			control->threshold_shift || recorder->pace.any_threshold_raised,
			recorder->options.continuous ? 0 : recorder->window->live_targets);
}

static void forget_exited(struct recorder *recorder, uint64_t now_ns)
{
	size_t kept = 0;

	vec_for_each(exit, &recorder->exits) {
		if (now_ns - exit->known_ns < EXIT_GRACE_NS) {
			recorder->exits.items[kept++] = *exit;
			continue;
		}
		for_each_window(window, recorder)
			threads_forget(window, exit->key);
		follower_forget(&recorder->follower, recorder->tracer, exit->key);
	}
	recorder->exits.count = kept;
}

static void apply_ledger(struct recorder *recorder, const struct ledger_record *record)
{
	struct shares *shares = &recorder->pace.shares;
	/* A process may be born under a raised threshold, and send nothing else. */
	const struct share *young = shares_meet(shares, &record->header.thread);

	for_each_window(window, recorder) {
		threads_apply_ledger(window, record);
		if (young)
			thresholds_note_share(window, young->start_ns, shares, young);
	}
}

void dispatch_records(struct recorder *recorder)
{
	/* Ledgers go after the stacks from before them: a new process moves the unwinder on. */
	tracer_read_ledgers(recorder->tracer, queue_ledger, recorder);

	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	dispatch_stacks(recorder);
	recorder->dispatched_ns = began_ns;
	unwinder_advance(recorder->unwinder, began_ns);
	if (recorder->options.continuous && recorder->options.no_source_lines)
		unwinder_close_unused(recorder->unwinder, began_ns);

	forget_exited(recorder, began_ns);
	vec_for_each(record, &recorder->ledgers) {
		apply_ledger(recorder, record);
		if (record->exited)
			vec_push(&recorder->exits,
				 { record->header.thread.key, began_ns, record->used_sockets });
	}
	recorder->ledgers.count = 0;
	sources_call(&recorder->sources, poll);
}

struct error *dispatch_snapshot(struct recorder *recorder, enum snapshot snapshot)
{
	struct follower *follower = &recorder->follower;
	struct map met = {};

	recorder->snapshot_ns = clock_ns(CLOCK_MONOTONIC);
	TRY(tracer_snapshot(recorder->tracer, snapshot, queue_ledger, recorder));
	if (follower->unconfirmed.count)
		vec_for_each(record, &recorder->ledgers)
			map_insert(&met, record->header.thread.key);
	follower_settle(follower, recorder->tracer, &met);
	map_deinit(&met);
	dispatch_records(recorder);
	return NULL;
}
