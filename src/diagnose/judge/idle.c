/*
 * A wait is harmful if work waits behind it. The call and its resource often say so. For the rest
 * there is who waits for whom. The names of the program's functions, and their depth, say nothing.
 */
#include "diagnose/judge/idle.h"

#include <sys/param.h>

#include "base/units.h"
#include "diagnose/judge/idle_evidence.h"
#include "diagnose/judge/task_idle.h"
#include "diagnose/requests/held_up.h"
#include "model/flows.h"
#include "model/user_stack.h"

/* A call that takes this long, with nobody behind it, may be a long poll for work. */
#define LONG_POLL_NS (900 * NS_PER_MS)
/* A thread that sleeps this long between its turns of a conversation may only be setting the pace.
 */
#define PACE_NS (200 * NS_PER_MS)

enum {
	FEW_TURNS = 3,
	TASK_NOLOAD = 0x400, /* a kernel thread's way to say that it has nothing to do */
};

/* No preset can hide these. */
static bool is_always_harmful(const struct capture_event *event, const struct event_class *class)
{
	if (event->state != STATE_BLOCKED || event->request || class->operation == OP_STOPPED)
		return true;
	switch (class->kind) {
	case KIND_LOCK:
		return !may_be_semaphore(class->operation) || event->holder;
	case KIND_DISK:
		/* A thread that collects asynchronous I/O also waits when there is none. */
		return class->operation != OP_ASYNC;
	case KIND_FAULT:
	case KIND_DEADLOCK:
	case KIND_FROZEN:
		return true;
	default:
		return class->operation == OP_WRITE || class->operation == OP_CONNECT;
	}
}

static enum reason judge_socket(const struct view *view, const struct capture_event *event,
				const struct event_class *class)
{
	const struct capture *capture = view->capture;
	const struct capture_resource *socket = &capture->resources.items[event->resource];

	if (class->operation == OP_NONE)
		return REASON_HARMFUL;
	if (class->operation == OP_ACCEPT ||
	    socket->flags & (RESOURCE_ACCEPTED | RESOURCE_LISTENING))
		return REASON_NO_CLIENT;
	return REASON_OPEN;
}

static enum reason judge_alone(const struct view *view, uint32_t id)
{
	const struct capture *capture = view->capture;
	const struct capture_event *event = &capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	bool interruptible = !(event->flags & EVENT_UNINTERRUPTIBLE);

	if (event->state == STATE_BLOCKED && capture->threads.items[event->thread].kernel_thread &&
	    (interruptible || event->task_state & TASK_NOLOAD))
		return REASON_PARKED;
	if (is_always_harmful(event, class))
		return REASON_HARMFUL;
	if (event->flags & EVENT_IO_WORKER && class->kind == KIND_POLL)
		return REASON_PARKED;

	const struct preset_rule *rule = idle_rule(view, id);

	if (rule)
		return rule->hint == HINT_IDLE ? REASON_PRESET : REASON_HARMFUL;
	switch (class->kind) {
	case KIND_NETWORK:
		return judge_socket(view, event, class);
	case KIND_POLL:
		return REASON_EVENT_LOOP;
	case KIND_SLEEP:
		return class->operation == OP_SIGNAL ? REASON_PARKED : REASON_OPEN;
	case KIND_DISK:
		return event->wake_source == WAKE_TIMER || event->flags & EVENT_CLIPPED_END
			       ? REASON_EVENT_LOOP
			       : REASON_UNSURE;
	case KIND_GC:
		return REASON_HARMFUL;
	case KIND_OTHER:
		if (!interruptible)
			return REASON_HARMFUL;
		return capture->resources.items[event->resource].type == RESOURCE_DEVICE
			       ? REASON_NO_INPUT
			       : REASON_UNSURE;
	default:
		return REASON_OPEN;
	}
}

static bool mostly(uint64_t part_ns, uint64_t whole_ns)
{
	return part_ns > whole_ns / 2;
}

static const struct user_facts *facts_of(const struct view *view, const struct evidence *seen)
{
	return &view->model->user[view->capture->events.items[seen->example].user_stack];
}

static bool is_sleep(const struct view *view, uint32_t event)
{
	return view->model->events[event].kind == KIND_SLEEP;
}

static enum reason judge_timers(const struct view *view, const struct evidence *seen)
{
	(void)view;
	return mostly(seen->lone_ns, seen->total_ns) && !mostly(seen->in_hand_ns, seen->total_ns)
		       ? REASON_TIMER
		       : REASON_OPEN;
}

/* One that holds another thread up is found out when that thread's chain is followed. */
static enum reason judge_sleeps(const struct view *view, const struct evidence *seen)
{
	(void)view;
	return mostly(seen->in_hand_ns, seen->total_ns) ? REASON_HARMFUL : REASON_UNSURE;
}

/* A read of an outbound socket awaits the answer to a call, or else it is a subscriber's. */
static enum reason judge_calls(const struct view *view, const struct evidence *seen)
{
	const struct capture *capture = view->capture;
	bool in_loop = is_event_loop_wait(view->model, seen->example);
	/* Format 1 has no calls. */
	bool called = capture->format > 1 ? mostly(seen->called_ns, seen->total_ns)
					  : seen->input_ns && !in_loop;

	if (!in_loop && mostly(seen->in_hand_ns, seen->total_ns))
		return REASON_HARMFUL;
	if (called)
		return seen->total_ns / (seen->count ?: 1) < LONG_POLL_NS &&
				       !mostly(seen->paced_ns, seen->total_ns)
			       ? REASON_HARMFUL
			       : REASON_UNSURE;
	/* One call may have outlasted the window, or sockets may not have been traced. */
	return seen->repeated_ns && (capture->socket_calls.count > 1 || capture->services.count > 1)
		       ? REASON_NO_INPUT
		       : REASON_UNSURE;
}

static enum reason judge_children(const struct view *view, const struct evidence *seen)
{
	bool joins = view->model->events[seen->example].operation == OP_JOIN;
	/* One was started after another had been waited for: the waiter runs them as its work. */
	bool rounds = seen->last_waker_start_ns >= seen->first_end_ns;

	if (rounds || (mostly(seen->in_hand_ns, seen->total_ns) && !joins))
		return REASON_HARMFUL;
	if (joins || !seen->woken_ns || seen->waker_is_a_service ||
	    mostly(seen->waker_idle_ns, seen->woken_ns))
		return REASON_SUPERVISING;
	return REASON_HARMFUL;
}

/* A semaphore is a lock, unless it is seen to carry work to threads that have none.
 * Unless it is `surely` one, it may be a mutex with a time limit. */
static enum reason judge_semaphores(const struct evidence *seen, bool surely)
{
	/* Those who queue for a lock pass it on to each other. Workers only come back for more. */
	if (!seen->several_threads || !seen->revisited || seen->waker_waits)
		return REASON_HARMFUL;
	return surely && mostly(seen->waker_idle_ns + seen->waker_asleep_ns, seen->woken_ns)
		       ? REASON_PARKED
		       : REASON_UNSURE;
}

/* Each end of a conversation waits for the other. The one that loses time waits on a blocked end.
 */
static enum reason judge_conversations(const struct evidence *seen)
{
	bool brisk = seen->count >= FEW_TURNS && seen->total_ns / seen->count < PACE_NS;

	return mostly(seen->waker_blocked_ns + (brisk ? seen->waker_asleep_ns : 0), seen->woken_ns)
		       ? REASON_HARMFUL
		       : REASON_UNSURE;
}

/* Conditions, channels, and reads of pipes and of sockets whose direction is not known. */
static enum reason weigh_handovers(const struct view *view, const struct evidence *seen)
{
	const struct event_class *class = &view->model->events[seen->example];
	bool stream = !is_handover(class);
	enum reason idle = stream ? REASON_NO_INPUT : REASON_PARKED;

	if (class->kind == KIND_CHILD)
		return judge_children(view, seen);
	if (mostly(seen->by_peer_ns, seen->woken_ns) && may_be_semaphore(class->operation))
		return REASON_HARMFUL;
	if (mostly(seen->waker_idle_ns, seen->woken_ns))
		return idle;
	if (mostly(seen->in_hand_ns, seen->total_ns) && (seen->repeated_ns || !stream))
		return REASON_HARMFUL;
	if (!seen->woken_ns)
		return seen->repeated_ns && !stream ? REASON_TIMER : idle;
	if (may_be_semaphore(class->operation))
		return judge_semaphores(seen, class->operation == OP_SEMAPHORE);
	if (mostly(seen->by_peer_ns, seen->woken_ns))
		return REASON_HARMFUL;
	if (seen->repeated_ns < seen->total_ns / 10)
		return idle;
	if (mostly(seen->answered_ns, seen->woken_ns))
		return judge_conversations(seen);
	/* A thread that waits for work looks like one that waits for room in a full queue. */
	return seen->several_threads && !stream ? idle : REASON_UNSURE;
}

/* Unlike waits look alike once their callers are lost, and so seem to come from a pool. */
static bool has_lost_its_callers(const struct view *view, const struct user_facts *facts)
{
	const struct capture_frame *site = stack_leaf(view->capture, facts->site);

	return facts->truncated &&
	       (!facts->site || (site->kind == FRAME_JIT && !frame_is_named(site)));
}

static enum reason judge_handovers(const struct view *view, const struct evidence *seen)
{
	enum reason reason = weigh_handovers(view, seen);

	return reason == REASON_HARMFUL &&
			       view->model->events[seen->example].kind == KIND_CONDITION &&
			       has_lost_its_callers(view, facts_of(view, seen))
		       ? REASON_UNSURE
		       : reason;
}

static bool is_awake(const struct view *view, uint32_t event)
{
	return !is_sleep(view, event);
}

/* Short requests are sampled, so the waits that held those speak for others in the same place. */
static void blame_waits_of_requests(struct view *view)
{
	_cleanup_free_ bool *held = waits_that_hold_requests(view);
	_cleanup_(map_deinit) struct map longest = {};
	const struct capture *capture = view->capture;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		if (!held[id] || view->events[id].reason >= REASON_PRESET)
			continue;

		struct map_entry *place = map_insert(&longest, wait_place(view, id));

		place->value = MAX(place->value, capture->events.items[id].duration_ns);
	}
	for (uint32_t id = 1; id < capture->events.count; id++)
		if (held[id] || (view->events[id].reason < REASON_PRESET &&
				 capture->events.items[id].duration_ns <=
					 2 * map_value(&longest, wait_place(view, id))))
			view->events[id] = (struct judgement){ .reason = REASON_HARMFUL };
}

void idle_judge(struct view *view)
{
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		struct judgement *judged = &view->events[id];

		judged->reason =
			is_of_task(view, id) ? task_reason(view, id) : judge_alone(view, id);
		judged->idle = judged->reason >= REASON_PRESET;
	}
	blame_waits_of_requests(view);
	/* Each round is evidence for the next: whether wakers are idle, then who is given work. */
	evidence_settle(view, is_sleep, judge_timers);
	evidence_settle(view, is_outbound, judge_calls);
	evidence_settle(view, is_awake, judge_handovers);
	evidence_settle(view, is_sleep, judge_sleeps);
}
