/*
 * The end of a window. A thread that wakes after the cut sends the wait's stack itself. For those
 * that sleep on, the iterator gives the registers, and we copy the stack from outside.
 */
#include <sys/param.h>

#include "base/units.h"
#include "host/memory.h"
#include "record/events.h"
#include "record/holders.h"
#include "record/state.h"

enum {
	PAGE_BYTES = 4096,
	MAX_STRAGGLER_WAITS = 50
};

struct harvest {
	struct recorder *recorder;
	struct holders holders;
	uint8_t *stack;
};

/* Returns how many bytes are of use. */
static size_t copy_stack(const struct stack_record *record, uint8_t *stack)
{
	size_t readable = 0;

	for (size_t offset = 0; offset < record->stack_size;) {
		uint64_t address = record->stack_address + offset;
		size_t got = memory_read((pid_t)record->header.thread.tid, address, stack + offset,
					 record->stack_size - offset);

		if (got) {
			readable = offset += got;
		} else if (offset) {
			break;
		} else {
			/* The red zone may reach into a guard page. */
			offset = MIN(PAGE_BYTES - address % PAGE_BYTES, record->stack_size);
			memset(stack, 0, offset);
		}
	}
	return readable;
}

static void take_open_wait(void *context, const struct record_header *header)
{
	struct harvest *harvest = context;
	struct window *window = harvest->recorder->window;
	const struct stack_record *record = (const void *)header;

	if (header->type != RECORD_WAIT)
		return;

	const struct observation seen = {
		.record = record,
		.stack = harvest->stack,
		.stack_size = copy_stack(record, harvest->stack),
		.holder = holders_find(&harvest->holders, record),
	};

	/* If the thread has run since the iterator saw it, its own record is there by now, and
	 * wins. */
	intake_drain_stacks(harvest->recorder);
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

struct error *harvest_window(struct recorder *recorder)
{
	_cleanup_free_ uint8_t *stack = xmalloc(recorder->options.stack_size);
	struct harvest harvest = { .recorder = recorder, .stack = stack };

	TRY(intake_census(recorder, CENSUS_LEDGERS));
	holders_init(&harvest.holders, recorder->window);

	struct error *error =
		tracer_census(recorder->tracer, CENSUS_WAITS, take_open_wait, &harvest);

	holders_deinit(&harvest.holders);
	explicit_bzero(stack, recorder->options.stack_size);
	for (int i = 0; i < MAX_STRAGGLER_WAITS; i++) {
		usleep(i ? 1000 : 0);
		intake_drain(recorder);
		if (!awaits_last_ledger(recorder->window))
			break;
	}
	map_for_each(entry, &recorder->window->threads)
		threads_release_held(recorder->window, entry->pointer);
	return error;
}
