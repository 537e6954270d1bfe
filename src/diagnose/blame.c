#include "diagnose/blame.h"

#include <sys/param.h>

#include "base/units.h"
#include "model/timeline.h"
#include "model/user_stack.h"

/* How far from an instant a sample may be and still speak for it. */
#define NEAR_NS (30 * NS_PER_MS)
/* How long a thread may run between two waits that are one. */
#define RESUME_NS (2 * NS_PER_MS)

enum {
	MAX_NEAR_SAMPLES = 64,
	MAX_QUEUE_LENGTH = 256,
	MAX_TIMEOUTS = 128,
};

/* A holder's wait mostly begins before that of the thread which it holds up, and still counts. */
static uint64_t weight_within(const struct capture_event *event, uint64_t from_ns, uint64_t to_ns)
{
	if (!event->duration_ns)
		return event->weight_ns;
	from_ns = MAX(from_ns, event->start_ns);
	to_ns = MIN(to_ns, event_end_ns(event));
	return from_ns < to_ns ? (unsigned __int128)event->weight_ns * (to_ns - from_ns) /
					 event->duration_ns
			       : 0;
}

/*
 * Between its long waits, a thread runs and waits briefly, and of both there are only samples.
 * Draws one by weight from that stretch, as far as it lies within [from_ns, to_ns).
 */
static void draw_sample(const struct view *view, struct blame *blame, uint64_t from_ns,
			uint64_t to_ns)
{
	const struct capture_event *events = view->capture->events.items;
	struct id_list own = timeline_events(view->model->timeline, blame->thread);
	size_t position = timeline_position(view->model->timeline, blame->thread, blame->time_ns);
	size_t first = position, end = position;
	uint64_t total_ns = 0;

	while (first && event_end_ns(&events[own.ids[first - 1]]) >= from_ns &&
	       event_is_sample(&events[own.ids[first - 1]]) && position - first < MAX_NEAR_SAMPLES)
		first--;
	while (end < own.count && events[own.ids[end]].start_ns < to_ns &&
	       event_is_sample(&events[own.ids[end]]) && end - position < MAX_NEAR_SAMPLES)
		end++;
	if (first)
		from_ns = MAX(from_ns, event_end_ns(&events[own.ids[first - 1]]));
	if (end < own.count)
		to_ns = MIN(to_ns, events[own.ids[end]].start_ns);
	for (size_t i = first; i < end; i++)
		total_ns += weight_within(&events[own.ids[i]], from_ns, to_ns);
	if (!total_ns)
		return;

	uint64_t drawn_ns = hash_number(blame->time_ns) % total_ns;

	for (; drawn_ns >= weight_within(&events[own.ids[first]], from_ns, to_ns); first++)
		drawn_ns -= weight_within(&events[own.ids[first]], from_ns, to_ns);

	const struct capture_event *drawn = &events[own.ids[first]];

	blame->type = BLAME_EVENT;
	blame->event = own.ids[first];
	blame->time_ns = (MAX(from_ns, drawn->start_ns) + MIN(to_ns, event_end_ns(drawn))) / 2;
	blame->density = (double)total_ns / (double)(to_ns > from_ns ? to_ns - from_ns : 1);
}

/* The thread's next wait, if it began again at once in the same place; or 0. */
static uint32_t resumption(const struct view *view, uint32_t wait)
{
	const struct capture_event *events = view->capture->events.items;
	struct id_list own = timeline_events(view->model->timeline, events[wait].thread);
	uint64_t deadline_ns = event_end_ns(&events[wait]) + RESUME_NS;

	for (size_t i = timeline_position(view->model->timeline, events[wait].thread,
					  events[wait].start_ns);
	     i < own.count && events[own.ids[i]].start_ns <= deadline_ns; i++) {
		const struct capture_event *next = &events[own.ids[i]];

		if (next->state == STATE_BLOCKED)
			return view->model->events[own.ids[i]].resource ==
						       view->model->events[wait].resource &&
					       view->model->user[next->user_stack].site ==
						       view->model->user[events[wait].user_stack]
							       .site
				       ? own.ids[i]
				       : 0;
		deadline_ns += next->duration_ns;
	}
	return 0;
}

/* Many waits wake on a timer, look around and go on. Who ends the last of them ends them all. */
uint32_t blame_last_wait(const struct view *view, uint32_t wait)
{
	const struct capture_event *events = view->capture->events.items;
	uint32_t last = wait;

	if (view->model->events[wait].kind == KIND_SLEEP)
		return wait;
	for (int skipped = 0; skipped < MAX_TIMEOUTS && events[last].wake_source == WAKE_TIMER &&
			      !events[last].holder;
	     skipped++)
		last = resumption(view, last);
	return events[last].wake_source == WAKE_THREAD || events[last].holder ? last : wait;
}

static struct blame who_ended(const struct view *view, uint32_t wait, uint64_t time_ns)
{
	uint32_t ended =
		timeline_next_release(view->model->timeline, blame_last_wait(view, wait), time_ns);
	const struct capture_event *event = &view->capture->events.items[ended];
	struct blame blame = { .type = BLAME_UNSAMPLED, .ended = ended, .time_ns = time_ns };

	/* A wait for an interpreter's lock often ends on a timer, but it says who had it. */
	if (!event->holder &&
	    (event->wake_source == WAKE_TIMER || event->wake_source == WAKE_INTERRUPT)) {
		blame.type = event->wake_source == WAKE_TIMER ? BLAME_TIMER : BLAME_INTERRUPT;
		return blame;
	}
	blame.thread =
		event->wake_source == WAKE_THREAD ? event->waker : model_holder(view->model, event);
	if (!blame.thread)
		blame.type = event->wake_source == WAKE_THREAD ? BLAME_OUTSIDER : BLAME_NOBODY;
	else if (view->capture->threads.items[blame.thread].kernel_thread)
		blame.type = BLAME_KERNEL_THREAD;
	else if (!timeline_covers(view->model->timeline, blame.thread, time_ns))
		blame.type = BLAME_UNTRACED;
	return blame;
}

bool blame_same_queue(const struct view *view, uint32_t one, uint32_t other)
{
	const struct capture_event *a = &view->capture->events.items[one],
				   *b = &view->capture->events.items[other];
	enum wait_kind kind = view->model->events[one].kind;

	if (kind != view->model->events[other].kind)
		return false;
	/* A condition variable has two futex words, and a parked thread one of its own. */
	if (kind == KIND_LOCK || kind == KIND_CONDITION || kind == KIND_CHANNEL)
		return a->resource == b->resource ||
		       (a->user_stack && a->user_stack == b->user_stack);
	return false;
}

struct blame blame_at(const struct view *view, uint32_t wait, uint64_t time_ns)
{
	const struct capture_event *events = view->capture->events.items;
	uint64_t from_ns = MAX(events[wait].start_ns, time_ns - MIN(time_ns, NEAR_NS));
	double density = 0;

	/* A waker that was then waiting for the same thing was only further ahead in the queue. */
	for (int ahead = 0; ahead < MAX_QUEUE_LENGTH; ahead++) {
		struct blame blame = who_ended(view, wait, time_ns);

		if (blame.type != BLAME_UNSAMPLED)
			return blame;
		blame.event = timeline_at(view->model->timeline, blame.thread, time_ns);
		if (blame.event && !event_is_sample(&events[blame.event]))
			blame.type = BLAME_EVENT;
		else
			draw_sample(view, &blame, from_ns,
				    MIN(event_end_ns(&events[blame.ended]), time_ns + NEAR_NS));
		if (blame.type != BLAME_EVENT)
			return (struct blame){ .type = BLAME_UNSAMPLED,
					       .thread = blame.thread,
					       .ended = blame.ended };
		/* A sampled wait in the queue stands for the unsampled ones like it. */
		if (density > 0)
			blame.density = density * (blame.density > 0 ? blame.density : 1);
		density = blame.density;
		if (!blame_same_queue(view, wait, blame.event))
			return blame;
		wait = blame.event;
		time_ns = blame.time_ns;
	}
	return (struct blame){ .type = BLAME_NOBODY, .ended = wait };
}
