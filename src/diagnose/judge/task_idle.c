#include "diagnose/judge/task_idle.h"

#include "base/pattern.h"
#include "base/units.h"
#include "model/task_runtime.h"
#include "model/user_stack.h"

/* An answer that takes longer than this, past an end of the window, may be a subscription's. */
#define SUBSCRIPTION_NS NS_PER_S

/* Such as a collector's workers and a finalizer. */
static bool is_runtimes_own(const struct view *view, const struct capture_event *event)
{
	const struct capture *capture = view->capture;
	const struct task_traits *traits = task_traits_of(capture, event->thread);
	uint32_t stack = event->user_stack;

	if (view->model->user[stack].site || !traits->system_frames)
		return false;
	for (; stack; stack = capture->stacks.items[stack].parent) {
		const char *name = stack_leaf(capture, stack)->name;

		if (!pattern_list_matches(traits->system_frames, name) ||
		    (traits->main_frame && !strcmp(name, traits->main_frame)))
			return false;
	}
	return true;
}

/* A server's task reads its connection between requests, as does a client's pool. */
static enum reason judge_input(const struct view *view, const struct capture_event *event)
{
	const struct user_facts *facts = &view->model->user[event->user_stack];
	uint8_t flags = view->capture->resources.items[event->resource].flags;

	if (flags & (RESOURCE_LISTENING | RESOURCE_ACCEPTED))
		return REASON_NO_CLIENT;
	if (!facts->site)
		return REASON_NO_INPUT;
	return flags & RESOURCE_OUTBOUND ? REASON_HARMFUL : REASON_UNSURE;
}

static enum reason judge_wait(const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	const struct preset_rule *rule = idle_rule(view, id);

	if (rule && rule->hint == HINT_IDLE)
		return REASON_PARKED;
	if (class->operation == OP_ACCEPT)
		return REASON_NO_CLIENT;
	if (rule || class->operation == OP_WRITE || class->operation == OP_CONNECT)
		return REASON_HARMFUL;
	if (class->kind == KIND_NETWORK || class->kind == KIND_PIPE)
		return event->resource || class->operation ? judge_input(view, event)
							   : REASON_HARMFUL;
	if (class->kind == KIND_SLEEP)
		return REASON_TIMER;
	/* Samples show no wakers, so only requests can say whether work waits for one of these. */
	return view->capture->socket_requests.count > 1 ? REASON_PARKED : REASON_UNSURE;
}

enum reason task_reason(const struct view *view, uint32_t event)
{
	const struct capture_event *row = &view->capture->events.items[event];
	enum wait_kind kind = view->model->events[event].kind;
	uint16_t clipped = row->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END);
	bool throughout = clipped == (EVENT_CLIPPED_START | EVENT_CLIPPED_END);

	if (row->request || kind == KIND_LOCK)
		return REASON_HARMFUL;
	if (is_runtimes_own(view, row))
		return REASON_PARKED;
	if (kind == KIND_RUNQUEUE || kind == KIND_GC)
		return REASON_HARMFUL;

	enum reason reason = judge_wait(view, event);

	if (reason == REASON_UNSURE && throughout)
		return REASON_PARKED;
	/* A hang looks like this, but so do a stream's handler and a task that has leaked. */
	if (reason == REASON_HARMFUL &&
	    (throughout || (clipped && kind == KIND_NETWORK && row->duration_ns > SUBSCRIPTION_NS &&
			    !idle_rule(view, event))))
		return REASON_UNSURE;
	return reason;
}
