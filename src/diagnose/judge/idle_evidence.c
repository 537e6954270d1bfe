#include "diagnose/judge/idle_evidence.h"

#include <sys/param.h>

#include "model/kernel_stack.h"
#include "model/timeline.h"
#include "model/user_stack.h"

enum {
	MAX_LOOKS = 16, /* at the waker during one wait */
	LOOKS_PER_WINDOW = 64,
	MAX_STUCK_PLACES = 256,
	LONE_DIVISOR = 20, /* a thread with less of its time in other things does next to nothing */
};

struct thread_habits {
	uint64_t other_ns; /* running, or blocked in anything but a sleep */
	uint64_t asleep_ns;
	bool is_given_work; /* input has ended an idle wait of it */
	bool holds_others_up;
};

struct survey {
	struct view *view;
	struct thread_habits *threads;
	uint32_t *members;  /* by process id: its threads and children */
	struct map wakes;   /* pairs of waker and woken thread */
	struct map calls;   /* pairs of thread and the address that it called, hashed */
	struct map visits;  /* pairs of thread and a stack where it has an open wait */
	struct map awaited; /* likewise, of thread and resource */
	struct map woken;   /* pairs of thread and a stack where a thread has woken it, so far */
	struct map places;  /* a stack and kind: 1 + its index in `groups` */
	VEC(struct evidence) groups;
};

static void survey_deinit(struct survey *survey)
{
	free(survey->threads);
	free(survey->members);
	map_deinit(&survey->wakes);
	map_deinit(&survey->calls);
	map_deinit(&survey->visits);
	map_deinit(&survey->awaited);
	map_deinit(&survey->woken);
	map_deinit(&survey->places);
	vec_deinit(&survey->groups);
}

static uint32_t waking_thread(const struct capture_event *event)
{
	return event->wake_source == WAKE_THREAD ? event->waker : 0;
}

static void count_members(struct survey *survey)
{
	const struct capture *capture = survey->view->capture;
	_cleanup_(map_deinit) struct map children = {};

	survey->members = xcalloc(capture->processes.count, sizeof(*survey->members));
	vec_for_each(process, &capture->processes)
		map_insert(&children, process->parent_pid)->value++;
	for (size_t id = 1; id < capture->processes.count; id++)
		survey->members[id] = map_value(&children, capture->processes.items[id].pid);
	vec_for_each(thread, &capture->threads)
		survey->members[thread->process]++;
}

static bool is_ended_by_input(const struct capture_event *event)
{
	return event->wake_source == WAKE_THREAD || event->wake_source == WAKE_INTERRUPT;
}

static uint64_t call_key(const struct capture *capture, uint32_t thread, uint32_t peer)
{
	return hash_number((uintptr_t)capture->resources.items[peer].name) + thread;
}

static void learn_waiter(struct thread_habits *habits, const struct capture_event *event,
			 const struct event_class *class, const struct judgement *judged)
{
	habits->is_given_work |= judged->idle && is_ended_by_input(event) &&
				 class->kind != KIND_CHILD && class->kind != KIND_SLEEP;
	if (class->kind == KIND_SLEEP || event->wake_source == WAKE_TIMER)
		habits->asleep_ns += event->weight_ns;
	/* A wait from before the window, such as for the start, says little of its habits. */
	if (class->kind != KIND_SLEEP &&
	    !(event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END)))
		habits->other_ns += event->weight_ns;
}

static void learn_waker(struct survey *survey, const struct capture_event *event,
			const struct event_class *class, const struct judgement *judged)
{
	uint32_t waker = waking_thread(event) ?: event->holder;
	bool short_lived = survey->view->capture->threads.items[waker].start_ns > 0;

	if (!waker || class->operation == OP_KERNEL_LOCK || class->kind == KIND_FAULT)
		return;
	if (class->kind == KIND_CHILD ? short_lived && waking_thread(event) : !judged->idle)
		survey->threads[waker].holds_others_up = true;
	if (class->kind != KIND_LOCK || class->operation == OP_SEMAPHORE)
		map_insert(&survey->wakes, map_pair(waker, event->thread));
	/* The woken thread had sent something, though the wait that this ended may not be sampled.
	 */
	if (survey->view->model->kernel[event->waker_kernel_stack].marks & KERNEL_CONSUMED)
		map_insert(&survey->wakes, map_pair(event->thread, waker));
}

static void learn_habits(struct survey *survey)
{
	const struct view *view = survey->view;
	const struct capture *capture = view->capture;

	survey->threads = xcalloc(capture->threads.count, sizeof(*survey->threads));
	for (size_t id = 1; id < capture->threads.count; id++)
		survey->threads[id].other_ns = capture->threads.items[id].state_ns[STATE_RUNNING];
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		const struct event_class *class = &view->model->events[id];
		const struct judgement *judged = &view->events[id];

		if (event->state != STATE_BLOCKED || event->flags & EVENT_TASK)
			continue;
		learn_waiter(&survey->threads[event->thread], event, class, judged);
		learn_waker(survey, event, class, judged);
		if (judged->reason != REASON_OPEN)
			continue;
		map_insert(&survey->visits, map_pair(event->thread, event->user_stack));
		map_insert(&survey->awaited, map_pair(event->thread, event->resource));
	}
	vec_for_each(call, &capture->socket_calls)
		if (call->peer)
			map_insert(
				&survey->calls,
				call_key(capture, call->read_thread ?: call->thread, call->peer));
}

/* Whether two stacks part at different calls within one of the program's functions. */
static bool part_in_one_function(const struct view *view, uint32_t one, uint32_t other)
{
	const struct capture_stack *stacks = view->capture->stacks.items;

	while (one && other && stacks[one].parent != stacks[other].parent) {
		uint32_t *deeper = stacks[one].parent > stacks[other].parent ? &one : &other;

		*deeper = stacks[*deeper].parent;
	}
	return one && other && one != other && view->model->user[one].own &&
	       stack_leaf(view->capture, one)->name == stack_leaf(view->capture, other)->name;
}

/* Threads that hand a resource to each other take it and give it back in the same code. */
static bool woken_by_peer(const struct survey *survey, uint32_t id)
{
	const struct view *view = survey->view;
	const struct capture_event *event = &view->capture->events.items[id];
	const struct user_facts *waiter = &view->model->user[event->user_stack];
	const struct user_facts *waker = &view->model->user[event->waker_user_stack];

	if (!is_handover(&view->model->events[id]))
		return map_find(&survey->awaited, map_pair(event->waker, event->resource)) &&
		       view->model->events[id].kind == KIND_PIPE && event->resource;
	/* glibc's waiters pass a wake-up on from within the wait itself. */
	if (!event->waker_user_stack || (waker->kind && waker->kind == waiter->kind))
		return false;
	return map_find(&survey->visits, map_pair(event->waker, event->user_stack)) ||
	       part_in_one_function(view, event->user_stack, event->waker_user_stack);
}

static void look_at_waker(const struct view *view, const struct capture_event *event,
			  struct evidence *evidence)
{
	uint64_t looks = MIN(
		MAX_LOOKS,
		1 + event->duration_ns / (view->capture->info.window_ns / LOOKS_PER_WINDOW + 1));
	uint64_t step_ns = event->duration_ns / looks, part_ns = event->weight_ns / looks;

	for (uint64_t look = 0; look < looks; look++) {
		uint64_t time_ns = event->start_ns + look * step_ns + step_ns / 2;

		if (!timeline_covers(view->model->timeline, event->waker, time_ns))
			continue;

		uint32_t id = timeline_at(view->model->timeline, event->waker, time_ns);
		const struct capture_event *other = &view->capture->events.items[id];
		enum reason reason = view->events[id].reason;

		if (other->state != STATE_BLOCKED)
			evidence->waker_running_ns += part_ns;
		else if (reason == REASON_OPEN && view->model->events[id].kind == KIND_SLEEP)
			evidence->waker_asleep_ns += part_ns;
		else if (reason != REASON_HARMFUL && reason != REASON_UNSURE &&
			 other->user_stack != event->user_stack)
			evidence->waker_idle_ns += part_ns;
		else
			evidence->waker_blocked_ns += part_ns;
	}
}

static void weigh_waker(const struct survey *survey, uint32_t id, struct evidence *evidence)
{
	const struct capture_event *event = &survey->view->capture->events.items[id];
	const struct capture_thread *waker = &survey->view->capture->threads.items[event->waker];

	evidence->woken_ns += event->weight_ns;
	evidence->by_peer_ns += woken_by_peer(survey, id) ? event->weight_ns : 0;
	if (map_find(&survey->wakes, map_pair(event->thread, event->waker)))
		evidence->answered_ns += event->weight_ns;
	evidence->waker_waits |=
		map_find(&survey->visits, map_pair(event->waker, event->user_stack)) ||
		map_find(&survey->awaited, map_pair(event->waker, event->resource));
	evidence->last_waker_start_ns = MAX(evidence->last_waker_start_ns, waker->start_ns);
	evidence->waker_is_a_service |=
		waker->role == THREAD_TARGET && survey->members[waker->process] > 1;
	look_at_waker(survey->view, event, evidence);
}

static bool is_stuck(const struct capture *capture, const struct capture_event *event)
{
	return event->flags & EVENT_CLIPPED_END && event->duration_ns > capture->info.window_ns / 2;
}

static void weigh(struct survey *survey, uint32_t id, struct evidence *evidence)
{
	const struct capture *capture = survey->view->capture;
	const struct capture_event *event = &capture->events.items[id];
	const struct capture_thread *thread = &capture->threads.items[event->thread];
	const struct thread_habits *habits = &survey->threads[event->thread];
	uint64_t life_ns = thread->end_ns - thread->start_ns, ns = event->weight_ns;
	uint64_t visit = map_pair(event->thread, event->user_stack);

	evidence->count += ns / (event->duration_ns ?: 1);
	evidence->total_ns += ns;
	evidence->several_threads |=
		event->thread != capture->events.items[evidence->example].thread;
	evidence->first_end_ns = MIN(evidence->first_end_ns, event_end_ns(event));
	if (!(event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END)) &&
	    event->duration_ns < life_ns / 5 * 4)
		evidence->repeated_ns += ns;
	evidence->stuck_ns += is_stuck(capture, event) ? ns : 0;
	if (!habits->holds_others_up && habits->other_ns <= life_ns / LONE_DIVISOR)
		evidence->lone_ns += ns;
	if (map_find(&survey->calls, call_key(capture, event->thread, event->resource)))
		evidence->called_ns += ns;
	evidence->input_ns += is_ended_by_input(event) ? ns : 0;
	evidence->in_hand_ns += habits->is_given_work ? ns : 0;
	evidence->paced_ns += habits->asleep_ns > life_ns / 2 ? ns : 0;
	evidence->revisited |= map_find(&survey->woken, visit) != NULL;
	if (!waking_thread(event))
		return;
	map_insert(&survey->woken, visit);
	weigh_waker(survey, id, evidence);
}

uint64_t wait_place(const struct view *view, uint32_t event)
{
	const struct event_class *class = &view->model->events[event];

	return map_pair(view->capture->events.items[event].user_stack,
			2 * (class->kind * OP_COUNT + class->operation) + is_outbound(view, event));
}

static struct evidence *group_of(struct survey *survey, uint32_t id)
{
	struct map_entry *place = map_insert(&survey->places, wait_place(survey->view, id));

	if (!place->value) {
		vec_push(&survey->groups, { .example = id, .first_end_ns = UINT64_MAX });
		place->value = survey->groups.count;
	}
	return &survey->groups.items[place->value - 1];
}

static bool may_hold_pool(const struct view *view, uint32_t id)
{
	return id && is_stuck(view->capture, &view->capture->events.items[id]) &&
	       !view->events[id].idle && !is_handover(&view->model->events[id]) &&
	       view->model->events[id].kind != KIND_CHILD;
}

/* No wake-up speaks for such a pool. But idle workers all wait in one place, and these do not. */
static void find_stuck_pools(struct survey *survey)
{
	const struct view *view = survey->view;
	const struct capture_event *events = view->capture->events.items;
	_cleanup_(map_deinit) struct map holders = {}; /* a place: one of its waits */

	for (uint32_t thread = 1; thread < view->capture->threads.count; thread++) {
		uint32_t id = view->model->last_wait[thread];

		if (may_hold_pool(view, id) && holders.count < MAX_STUCK_PLACES)
			map_insert(&holders, wait_place(view, id))->value = id;
	}
	vec_for_each(queue, &survey->groups) {
		if (queue->stuck_ns <= queue->total_ns / 2 ||
		    !is_handover(&view->model->events[queue->example]))
			continue;
		map_for_each(holder, &holders) {
			uint32_t number = map_value(&survey->places, holder->key);

			if (!part_in_one_function(view, events[queue->example].user_stack,
						  events[holder->value].user_stack))
				continue;
			queue->in_stuck_pool = true;
			if (number)
				survey->groups.items[number - 1].in_stuck_pool = true;
		}
	}
}

void evidence_settle(struct view *view, evidence_filter *wanted, evidence_judge *judge)
{
	_cleanup_(survey_deinit) struct survey survey = { .view = view };
	_cleanup_vec_ VEC(uint32_t) open = {};
	bool any_wanted = false;

	for (uint32_t id = 1; id < view->capture->events.count; id++)
		if (view->events[id].reason == REASON_OPEN) {
			vec_push(&open, id);
			any_wanted |= wanted(view, id);
		}
	if (!any_wanted)
		return;
	count_members(&survey);
	learn_habits(&survey);
	vec_for_each(id, &open)
		weigh(&survey, *id, group_of(&survey, *id));
	find_stuck_pools(&survey);

	_cleanup_free_ uint8_t *reasons = xcalloc(survey.groups.count, sizeof(*reasons));

	for (size_t i = 0; i < survey.groups.count; i++) {
		const struct evidence *group = &survey.groups.items[i];

		if (group->in_stuck_pool)
			reasons[i] = REASON_HARMFUL;
		else
			reasons[i] =
				wanted(view, group->example) ? judge(view, group) : REASON_OPEN;
	}
	vec_for_each(id, &open) {
		struct judgement *judged = &view->events[*id];

		judged->reason = reasons[group_of(&survey, *id) - survey.groups.items];
		judged->idle = judged->reason >= REASON_PRESET;
	}
}
