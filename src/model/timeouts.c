#include "model/timeouts.h"

#include "base/units.h"
#include "model/timeline.h"
#include "model/user_stack.h"

/* How long a thread may run between two waits that are one. */
#define RESUME_NS (2 * NS_PER_MS)

enum {
	MAX_LOOK_BACK = 64 /* events, for a thread's last wait */
};

size_t last_wait_before(const struct model *model, uint32_t thread, uint64_t time_ns)
{
	struct id_list own = timeline_events(model->timeline, thread);
	size_t position = timeline_position(model->timeline, thread, time_ns);

	for (size_t seen = 0; position-- && seen < MAX_LOOK_BACK; seen++)
		if (model->capture->events.items[own.ids[position]].state == STATE_BLOCKED)
			return position;
	return own.count;
}

bool may_have_timed_out(const struct capture_event *wait)
{
	return wait->wake_source == WAKE_TIMER ||
	       (wait->wake_source == WAKE_UNKNOWN &&
		!(wait->flags & (EVENT_CLIPPED_END | EVENT_TASK)));
}

uint32_t timed_out_before(const struct model *model, struct id_list own, size_t index)
{
	const struct capture_event *events = model->capture->events.items;
	const struct capture_event *wait = &events[own.ids[index]];
	uint64_t allowed_ns = RESUME_NS;

	while (index--) {
		const struct capture_event *before = &events[own.ids[index]];

		if (before->state == STATE_BLOCKED)
			return may_have_timed_out(before) && before->call == wait->call &&
					       event_end_ns(before) + allowed_ns >=
						       wait->start_ns &&
					       model->user[before->user_stack].site ==
						       model->user[wait->user_stack].site
				       ? own.ids[index]
				       : 0;
		allowed_ns += before->duration_ns;
	}
	return 0;
}

/* An event loop's timers have nothing to do with its next answer. */
static bool is_event_loop(const struct capture *capture, const struct capture_event *event)
{
	return !strncmp(capture->calls.items[event->call].name, "epoll_", strlen("epoll_"));
}

static void name_abandoned_call(struct model *model, const struct capture_socket_call *call)
{
	const struct capture *capture = model->capture;
	struct id_list own = timeline_events(model->timeline, call->thread);
	size_t index = last_wait_before(model, call->thread, call->start_ns + call->duration_ns);
	uint32_t id = index < own.count ? own.ids[index] : 0;
	const struct capture_event *event = &capture->events.items[id];

	if (model->events[id].kind == KIND_POLL && event->wake_source == WAKE_TIMER &&
	    event->start_ns >= call->start_ns && !is_event_loop(capture, event))
		model->events[id] = (struct event_class){
			KIND_NETWORK, OP_READ,
			intern_text(&model->words, model->shown->resources.items[call->peer].name)
		};
}

void name_timed_out_polls(struct model *model)
{
	const struct capture *capture = model->capture;

	vec_for_each(call, &capture->socket_calls)
		if (call->outcome == OUTCOME_HUNG_UP && call->thread && call->peer && !call->task)
			name_abandoned_call(model, call);
	for (uint32_t thread = 1; thread < capture->threads.count; thread++) {
		struct id_list own = timeline_events(model->timeline, thread);

		for (size_t i = own.count; i--;) {
			const struct capture_event *event = &capture->events.items[own.ids[i]];

			if (model->events[own.ids[i]].kind != KIND_NETWORK ||
			    is_event_loop(capture, event))
				continue;

			uint32_t before = timed_out_before(model, own, i);

			if (before && model->events[before].kind == KIND_POLL)
				model->events[before] = model->events[own.ids[i]];
		}
	}
}
