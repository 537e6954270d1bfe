#include "model/deadlock.h"

#include <sys/param.h>

#include "base/units.h"

/*
 * Holders are read one by one from a running program, so waits that have only just begun can seem
 * to form a cycle that never was.
 */
#define SETTLED_NS (50 * NS_PER_MS)

static bool waits_for_good(const struct view *view, uint32_t wait)
{
	const struct capture_event *event = &view->capture->events.items[wait];
	const struct judgement *judged = &view->events[wait];

	return event->holder && !(event->flags & EVENT_TIMEOUT) &&
	       (judged->kind == KIND_LOCK || judged->operation == OP_JOIN) &&
	       (event->duration_ns >= SETTLED_NS || event->flags & EVENT_CLIPPED_START);
}

uint32_t deadlock_next(const struct view *view, uint32_t wait)
{
	return view->last_wait[view->capture->events.items[wait].holder];
}

uint32_t deadlock_first(const struct view *view, uint32_t wait)
{
	uint32_t first = wait;

	for (uint32_t next = deadlock_next(view, wait); next != wait;
	     next = deadlock_next(view, next))
		first = MIN(first, next);
	return first;
}

void deadlocks_mark(struct view *view)
{
	const struct capture *capture = view->capture;
	_cleanup_free_ uint32_t *reached_from =
		xcalloc(capture->threads.count, sizeof(*reached_from));

	view->last_wait = xcalloc(capture->threads.count, sizeof(*view->last_wait));
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (event->state == STATE_BLOCKED &&
		    (event->flags & (EVENT_CLIPPED_END | EVENT_TASK)) == EVENT_CLIPPED_END)
			view->last_wait[event->thread] = id;
	}
	for (uint32_t start = 1; start < capture->threads.count; start++) {
		uint32_t thread = start;

		while (!reached_from[thread] && waits_for_good(view, view->last_wait[thread])) {
			reached_from[thread] = start;
			thread = capture->events.items[view->last_wait[thread]].holder;
		}
		if (reached_from[thread] != start)
			continue;
		for (uint32_t wait = view->last_wait[thread];
		     view->events[wait].kind != KIND_DEADLOCK; wait = deadlock_next(view, wait))
			view->events[wait].kind = KIND_DEADLOCK;
	}
}
