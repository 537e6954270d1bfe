/*
 * The end of a window. A thread that wakes after the cut sends the wait's stack itself. For those
 * that sleep on, the iterator gives the registers, and we copy the stack from outside.
 */
#include <sys/param.h>

#include "record/events.h"
#include "record/holders.h"
#include "record/stack_copy.h"
#include "record/state.h"

enum {
	MAX_STRAGGLER_WAITS = 50
};

struct collection {
	struct recorder *recorder;
	struct holders holders;
	uint8_t *stack;
	size_t most_copied;
};

static void take_open_wait(void *context, const struct record_header *header)
{
	struct collection *collection = context;
	struct window *window = collection->recorder->window;
	const struct stack_record *record = (const void *)header;

	if (header->type != RECORD_WAIT)
		return;

	const struct observation seen = {
		.record = record,
		.stack = collection->stack,
		.stack_size = stack_copy_asleep(record, collection->stack),
		.holder = holders_find(&collection->holders, record),
	};

	collection->most_copied = MAX(collection->most_copied, seen.stack_size);
	/* If the thread has run since the iterator saw it, its own record is there by now, and
	 * wins. */
	dispatch_stacks(collection->recorder);
	events_complete_held(window, &seen);
	events_add_spans(window, &seen);
}

/* A thread that was reaped is out of the iterator's sight a moment before its last switch. */
static bool awaits_last_ledger(const struct window *window)
{
	map_for_each(entry, &window->threads) {
		const struct window_thread *thread = entry->pointer;

		if (thread->live && thread->period.end_ns < window->end_ns)
			return true;
	}
	return false;
}

struct error *collect_open_waits(struct recorder *recorder)
{
	const size_t room = MAX(recorder->options.stack_size, SPARSE_STACK_BYTES);
	_cleanup_free_ uint8_t *stack = xmalloc(room);
	struct collection collection = { .recorder = recorder, .stack = stack };

	TRY(dispatch_snapshot(recorder, SNAPSHOT_LEDGERS));
	holders_init(&collection.holders, recorder->window);

	_cleanup_error_ struct error *error =
		tracer_snapshot(recorder->tracer, SNAPSHOT_WAITS, take_open_wait, &collection);

	/* The kernel sees that program only now, and all the rest is still worth having. */
	if (error)
		window_add_note(recorder->window,
				"waits that were open at the end are in the totals, but lack their "
				"stacks: %s",
				error->message);
	holders_deinit(&collection.holders);
	explicit_bzero(stack, collection.most_copied);
	for (int i = 0; i < MAX_STRAGGLER_WAITS; i++) {
		usleep(i ? 1000 : 0);
		dispatch_records(recorder);
		if (!awaits_last_ledger(recorder->window))
			break;
	}
	map_for_each(entry, &recorder->window->threads)
		threads_release_held(recorder->window, entry->pointer);
	return NULL;
}
