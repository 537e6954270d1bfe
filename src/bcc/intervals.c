#include "bcc/intervals.h"

#include <sys/param.h>

#include "base/units.h"

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_NOLOAD = 0x400,
	BOUND_TO_THRESHOLD = 100, /* so a bound is sharp to 1% */
};

/* Few waits that really leave the CPU are shorter. */
#define STATE_THRESHOLD_NS (10 * NS_PER_US)

uint64_t intervals_threshold_ns(const struct interval_filter *filter)
{
	uint64_t threshold_ns = UINT64_MAX;

	if (filter->with_queueing && filter->by_state)
		threshold_ns = STATE_THRESHOLD_NS;
	if (filter->with_queueing && filter->min_ns > NS_PER_US)
		threshold_ns = MIN(threshold_ns, filter->min_ns / BOUND_TO_THRESHOLD);
	if (filter->max_ns)
		threshold_ns = MIN(threshold_ns, filter->max_ns / BOUND_TO_THRESHOLD);
	return threshold_ns > NS_PER_MS ? 0 : MAX(threshold_ns, NS_PER_US);
}

static int compare_by_thread_and_time(const void *a, const void *b)
{
	const struct capture_event *first = *(const struct capture_event *const *)a;
	const struct capture_event *second = *(const struct capture_event *const *)b;

	return COMPARE(first->thread, second->thread) ?: COMPARE(first->start_ns, second->start_ns);
}

static bool continues(const struct capture_event *before, const struct capture_event *event)
{
	return event->thread == before->thread && event->state != STATE_BLOCKED &&
	       event->start_ns == before->start_ns + before->duration_ns;
}

static bool has_state(const struct capture_event *first, uint64_t mask)
{
	uint64_t state = first->task_state;

	if (first->state != STATE_BLOCKED)
		return !mask && (first->flags & (EVENT_PREEMPTED | EVENT_CLIPPED_START));
	/* An idle kernel thread only borrows the bit. */
	if (state & TASK_NOLOAD)
		state &= ~(uint64_t)TASK_UNINTERRUPTIBLE;
	return state & mask;
}

static bool passes(const struct interval_filter *filter, const struct capture_event *first,
		   uint64_t length_ns)
{
	/* A bound of a microsecond or less is BCC's way to say none. */
	return (filter->min_ns <= NS_PER_US || length_ns >= filter->min_ns) &&
	       (!filter->max_ns || length_ns <= filter->max_ns) &&
	       (!filter->by_state || has_state(first, filter->state_mask));
}

event_list intervals_select(const struct capture *capture, const struct interval_filter *filter)
{
	event_list events = {};
	size_t kept = 0;

	vec_for_each(event, &capture->events)
		if (event->thread && !(event->flags & EVENT_TASK) &&
		    (filter->with_queueing ? event->state != STATE_RUNNING
					   : event->state == STATE_BLOCKED))
			vec_push(&events, event);
	vec_sort(&events, compare_by_thread_and_time);
	for (size_t start = 0, end; start < events.count; start = end) {
		uint64_t length_ns = events.items[start]->duration_ns;

		for (end = start + 1;
		     end < events.count && continues(events.items[end - 1], events.items[end]);
		     end++)
			length_ns += events.items[end]->duration_ns;
		if (!passes(filter, events.items[start], length_ns))
			continue;
		while (start < end)
			events.items[kept++] = events.items[start++];
	}
	events.count = kept;
	return events;
}
