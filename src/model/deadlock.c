#include "model/deadlock.h"

#include <sys/param.h>

#include "base/units.h"

/*
 * Holders are read one by one from a running program, so waits that have only just begun can seem
 * to form a cycle that never was.
 */
#define SETTLED_NS (50 * NS_PER_MS)

static bool waits_for_good(const struct model *model, uint32_t wait)
{
	const struct capture_event *event = &model->capture->events.items[wait];
	const struct event_class *class = &model->events[wait];

	/* One that sleeps between its tries may give up. */
	return event->holder && !(event->flags & EVENT_TIMEOUT) &&
	       !strstr(model->capture->calls.items[event->call].name, "nanosleep") &&
	       (class->kind == KIND_LOCK || class->operation == OP_JOIN) &&
	       (event->duration_ns >= SETTLED_NS || event->flags & EVENT_CLIPPED_START);
}

uint32_t deadlock_next(const struct model *model, uint32_t wait)
{
	return model->last_wait[model->capture->events.items[wait].holder];
}

uint32_t deadlock_first(const struct model *model, uint32_t wait)
{
	uint32_t first = wait;

	for (uint32_t next = deadlock_next(model, wait); next != wait;
	     next = deadlock_next(model, next))
		first = MIN(first, next);
	return first;
}

void deadlocks_mark(struct model *model)
{
	const struct capture *capture = model->capture;
	_cleanup_free_ uint32_t *reached_from =
		xcalloc(capture->threads.count, sizeof(*reached_from));

	model->last_wait = xcalloc(capture->threads.count, sizeof(*model->last_wait));
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (event->state == STATE_BLOCKED &&
		    (event->flags & (EVENT_CLIPPED_END | EVENT_TASK)) == EVENT_CLIPPED_END)
			model->last_wait[event->thread] = id;
	}
	for (uint32_t start = 1; start < capture->threads.count; start++) {
		uint32_t thread = start;

		while (!reached_from[thread] && waits_for_good(model, model->last_wait[thread])) {
			reached_from[thread] = start;
			thread = capture->events.items[model->last_wait[thread]].holder;
		}
		if (reached_from[thread] != start)
			continue;
		for (uint32_t wait = model->last_wait[thread];
		     model->events[wait].kind != KIND_DEADLOCK; wait = deadlock_next(model, wait))
			model->events[wait].kind = KIND_DEADLOCK;
	}
}
