#include "diagnose/judge/idle.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "diagnose/judge/idle_evidence.h"
#include "diagnose/judge/task_idle.h"
#include "diagnose/requests/held_up.h"
#include "model/user_stack.h"

enum {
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
	if (class->operation == OP_ACCEPT || socket->flags & RESOURCE_ACCEPTED)
		return REASON_NO_CLIENT;
	/* A resolver waits for its answer on an unconnected socket too. */
	if (socket->flags & RESOURCE_LISTENING)
		return view->model->user[event->user_stack].word == HINT_BUSY ? REASON_HARMFUL
									      : REASON_NO_CLIENT;
	if (!(socket->flags & RESOURCE_OUTBOUND))
		return REASON_OPEN;
	/* An event loop that a reply woke may have been waiting for anything else as well. */
	return pattern_matches("epoll_*", capture->calls.items[event->call].name) ? REASON_UNSURE
										  : REASON_HARMFUL;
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
		return view->model->user[event->user_stack].word == HINT_BUSY ? REASON_UNSURE
									      : REASON_EVENT_LOOP;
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

static enum reason judge_sleeps(const struct view *view, const struct evidence *seen)
{
	const struct user_facts *facts = facts_of(view, seen);
	bool lone = mostly(seen->lone_ns, seen->total_ns);

	if (facts->word == HINT_BUSY || mostly(seen->nested_ns, seen->total_ns))
		return REASON_HARMFUL;
	if (lone && (facts->word == HINT_TIMER || facts->depth == 1))
		return REASON_TIMER;
	/* A sleep in a thread's outermost function paces its loop; one further in delays its work.
	 */
	return lone || facts->depth <= 1 || facts->word == HINT_TIMER ? REASON_UNSURE
								      : REASON_HARMFUL;
}

static enum reason judge_children(const struct view *view, const struct evidence *seen)
{
	const struct user_facts *facts = facts_of(view, seen);
	bool joins = view->model->events[seen->example].operation == OP_JOIN;
	/* One was started after another had been waited for: the waiter runs them as its work. */
	bool rounds = seen->last_waker_start_ns >= seen->first_end_ns;

	if (rounds || (mostly(seen->nested_ns, seen->total_ns) && !joins))
		return REASON_HARMFUL;
	/* A launcher waits in its main function, or is a stripped tool such as a shell. */
	if (mostly(seen->busy_child_ns, seen->total_ns) && facts->depth > 1 &&
	    frame_is_named(stack_leaf(view->capture, facts->site)))
		return REASON_HARMFUL;
	if (joins || !seen->woken_ns || seen->waker_is_a_service ||
	    mostly(seen->waker_idle_ns, seen->woken_ns))
		return REASON_SUPERVISING;
	return REASON_HARMFUL;
}

/* A semaphore is a lock, unless it is seen to carry work to threads that have none.
 * Unless it is `surely` one, it may be a mutex with a time limit. */
static enum reason judge_semaphores(const struct user_facts *facts, const struct evidence *seen,
				    bool surely)
{
	if (mostly(seen->by_peer_ns, seen->woken_ns))
		return REASON_HARMFUL;
	if (!seen->woken_ns)
		return seen->repeated_ns && facts->word == HINT_NONE ? REASON_UNSURE
								     : REASON_PARKED;
	if (mostly(seen->waker_idle_ns, seen->woken_ns))
		return REASON_PARKED;
	/* Those who queue for a lock pass it on to each other. Workers only come back for more. */
	if (!seen->several_threads || !seen->revisited || seen->waker_waits)
		return REASON_HARMFUL;
	return surely && mostly(seen->waker_idle_ns + seen->waker_pacing_ns, seen->woken_ns)
		       ? REASON_PARKED
		       : REASON_UNSURE;
}

/* Conditions, channels, and reads of pipes and of sockets whose direction is not known. */
static enum reason weigh_handovers(const struct view *view, const struct evidence *seen)
{
	const struct user_facts *facts = facts_of(view, seen);
	const struct event_class *class = &view->model->events[seen->example];
	bool stream = class->kind == KIND_PIPE || class->kind == KIND_NETWORK;
	enum reason idle = stream ? REASON_NO_INPUT : REASON_PARKED;

	if (class->kind == KIND_CHILD)
		return judge_children(view, seen);
	if (facts->word == HINT_BUSY)
		return REASON_HARMFUL;
	if (mostly(seen->nested_ns, seen->total_ns) && (seen->repeated_ns || !stream))
		return facts->word == HINT_NONE ? REASON_HARMFUL : REASON_UNSURE;
	if (facts->word == HINT_IDLE && !mostly(seen->by_peer_ns, seen->woken_ns))
		return idle;
	if (may_be_semaphore(class->operation))
		return judge_semaphores(facts, seen, class->operation == OP_SEMAPHORE);
	if (!seen->woken_ns)
		return seen->repeated_ns && !stream ? REASON_TIMER : idle;
	if (mostly(seen->waker_idle_ns, seen->woken_ns))
		return idle;
	if (mostly(seen->by_peer_ns, seen->woken_ns))
		return facts->word == HINT_IDLE ? REASON_UNSURE : REASON_HARMFUL;
	if (seen->repeated_ns < seen->total_ns / 10 ||
	    (!stream && (seen->several_threads || facts->depth <= 1)))
		return idle;
	/* Each end of a conversation waits for the other; the server does so in its outermost wait.
	 */
	if (mostly(seen->answered_ns, seen->woken_ns) &&
	    !mostly(seen->outermost_ns, seen->total_ns) &&
	    !mostly(seen->serving_ns, seen->woken_ns) &&
	    mostly(seen->waker_stuck_ns + seen->waker_running_ns, seen->woken_ns))
		return REASON_HARMFUL;
	return REASON_UNSURE;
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

static bool has_idle_name(const struct view *view, uint32_t event)
{
	return !is_sleep(view, event) &&
	       view->model->user[view->capture->events.items[event].user_stack].word == HINT_IDLE;
}

static uint64_t place_of(const struct view *view, uint32_t id)
{
	const struct event_class *class = &view->model->events[id];

	return map_pair(view->capture->events.items[id].user_stack,
			class->kind * OP_COUNT + class->operation);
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

		struct map_entry *place = map_insert(&longest, place_of(view, id));

		place->value = MAX(place->value, capture->events.items[id].duration_ns);
	}
	for (uint32_t id = 1; id < capture->events.count; id++)
		if (held[id] || (view->events[id].reason < REASON_PRESET &&
				 capture->events.items[id].duration_ns <=
					 2 * map_value(&longest, place_of(view, id))))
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
	/* Each round is evidence for the next: where threads rest, then whether wakers are idle. */
	evidence_settle(view, has_idle_name, judge_handovers);
	evidence_settle(view, is_sleep, judge_sleeps);
	evidence_settle(view, NULL, judge_handovers);
}
