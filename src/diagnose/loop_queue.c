#include "diagnose/loop_queue.h"

/* The reason that a runtime gives for a task in the queue of an event loop. */
#define READY "ready"

static bool is_ready(const struct capture *capture, const struct capture_event *event)
{
	return event->flags & EVENT_TASK && !strcmp(capture->calls.items[event->call].name, READY);
}

double *loop_queue_charges_ns(const struct view *view, const uint32_t *of_event,
			      uint32_t group_count)
{
	const struct capture *capture = view->capture;
	double *charges_ns = xcalloc(group_count + 1, sizeof(*charges_ns));
	_cleanup_free_ bool *runs_tasks = xcalloc(capture->threads.count, sizeof(*runs_tasks));
	/* By process. */
	_cleanup_free_ double *ready_ns = xcalloc(capture->processes.count, sizeof(*ready_ns));
	_cleanup_free_ double *busy_ns = xcalloc(capture->processes.count, sizeof(*busy_ns));
	_cleanup_vec_ VEC(uint32_t) concerned = {};

	vec_for_each(event, &capture->events)
		runs_tasks[event->thread] |= event->task && !(event->flags & EVENT_TASK);
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		uint32_t process = capture->threads.items[event->thread].process;
		bool busy = runs_tasks[event->thread] && !(event->flags & EVENT_TASK) &&
			    !view->events[id].idle;

		if (!of_event[id] || (!busy && !is_ready(capture, event)))
			continue;
		(busy ? busy_ns : ready_ns)[process] += (double)view_weight_ns(view, id);
		vec_push(&concerned, id);
	}
	vec_for_each(id, &concerned) {
		const struct capture_event *event = &capture->events.items[*id];
		uint32_t process = capture->threads.items[event->thread].process;
		double ns = (double)view_weight_ns(view, *id);

		if (busy_ns[process] > 0)
			charges_ns[of_event[*id]] +=
				event->flags & EVENT_TASK
					? -ns
					: ns * ready_ns[process] / busy_ns[process];
	}
	return charges_ns;
}
