#include "diagnose/judge/idle_evidence.h"

#include <sys/param.h>

#include "model/kernel_stack.h"
#include "model/timeline.h"
#include "model/user_stack.h"

enum {
	MAX_LOOKS = 16, /* at the waker during one wait */
	LOOKS_PER_WINDOW = 64,
	LONE_DIVISOR = 20, /* a thread with less of its time in other things does next to nothing */
};

struct thread_habits {
	uint64_t other_ns;                /* running, or blocked in anything but a sleep */
	uint32_t rest_depth;              /* 1 + the depth of its outermost idle wait, or 0 */
	uint32_t least_depth, most_depth; /* likewise, of the waits within the window */
	bool holds_others_up;
};

struct survey {
	struct view *view;
	struct thread_habits *threads;
	uint32_t *members; /* by process id: its threads and children */
	struct map
		wakes; /* pairs of waker and woken thread: 1 if from below its outermost function */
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

static void learn_waiter(struct thread_habits *habits, const struct capture_event *event,
			 const struct event_class *class, const struct judgement *judged,
			 uint32_t depth)
{
	if (judged->idle && judged->reason != REASON_TIMER)
		habits->rest_depth = MIN(habits->rest_depth ?: depth, depth);
	/* A wait from before the window, such as for the start, says little of its habits. */
	if (event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END))
		return;
	habits->other_ns += class->kind == KIND_SLEEP ? 0 : event->weight_ns;
	habits->least_depth = MIN(habits->least_depth ?: depth, depth);
	habits->most_depth = MAX(habits->most_depth, depth);
}

static void learn_waker(struct survey *survey, const struct capture_event *event,
			const struct event_class *class, const struct judgement *judged)
{
	uint32_t waker = waking_thread(event) ?: event->holder;
	bool short_lived = survey->view->capture->threads.items[waker].start_ns > 0;

	if (!waker || class->operation == OP_KERNEL_LOCK || class->kind == KIND_FAULT)
		return;
	if (class->kind == KIND_LOCK || judged->reason == REASON_HARMFUL ||
	    (class->kind == KIND_CHILD && short_lived && waking_thread(event)))
		survey->threads[waker].holds_others_up = true;
	if (class->kind != KIND_LOCK)
		map_insert(&survey->wakes, map_pair(waker, event->thread))->value |=
			survey->view->model->user[event->waker_user_stack].depth > 1;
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
		learn_waiter(&survey->threads[event->thread], event, class, judged,
			     view->model->user[event->user_stack].depth + 1);
		learn_waker(survey, event, class, judged);
		if (judged->reason != REASON_OPEN)
			continue;
		map_insert(&survey->visits, map_pair(event->thread, event->user_stack));
		if (may_be_semaphore(class->operation))
			map_insert(&survey->awaited, map_pair(event->thread, event->resource));
	}
}

/* The stack that ends in the own function that called the site's, or 0. */
static uint32_t caller_of_site(const struct view *view, uint32_t stack)
{
	return view->model->user[view->capture->stacks.items[view->model->user[stack].site].parent]
		.site;
}

/*
 * Threads that hand a resource to each other take it and give it back at about one depth of the
 * same code. A task that submits another wakes an idle worker from much further in.
 */
static bool woken_by_peer(const struct survey *survey, const struct capture_event *event)
{
	const struct view *view = survey->view;
	const struct user_facts *waiter = &view->model->user[event->user_stack];
	const struct user_facts *waker = &view->model->user[event->waker_user_stack];

	/* glibc's waiters pass a wake-up on from within the wait itself. */
	if (!event->waker_user_stack || waker->depth > waiter->depth + 1 ||
	    (waker->kind && waker->kind == waiter->kind))
		return false;
	if (map_find(&survey->visits, map_pair(event->waker, event->user_stack)))
		return true;

	uint32_t ours = caller_of_site(view, event->user_stack);
	uint32_t theirs = caller_of_site(view, event->waker_user_stack);

	return ours && theirs &&
	       stack_leaf(view->capture, ours)->name == stack_leaf(view->capture, theirs)->name;
}

static bool paces_loop(const struct view *view, uint32_t id)
{
	uint32_t site = view->model->user[view->capture->events.items[id].user_stack].site;

	return view->model->events[id].kind == KIND_SLEEP && view->model->user[site].depth <= 1;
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
		else if (reason != REASON_HARMFUL && reason != REASON_UNSURE &&
			 other->user_stack != event->user_stack)
			evidence->waker_idle_ns += part_ns;
		else
			evidence->waker_stuck_ns += part_ns;
		if (reason == REASON_UNSURE && paces_loop(view, id))
			evidence->waker_pacing_ns += part_ns;
	}
}

static void weigh_waker(const struct survey *survey, const struct capture_event *event,
			struct evidence *evidence)
{
	const struct capture_thread *waker = &survey->view->capture->threads.items[event->waker];

	evidence->woken_ns += event->weight_ns;
	evidence->by_peer_ns += woken_by_peer(survey, event) ? event->weight_ns : 0;
	if (map_find(&survey->wakes, map_pair(event->thread, event->waker)))
		evidence->answered_ns += event->weight_ns;
	if (survey->view->model->user[event->user_stack].depth <= 1 &&
	    map_value(&survey->wakes, map_pair(event->thread, event->waker)))
		evidence->serving_ns += event->weight_ns;
	evidence->waker_waits |=
		map_find(&survey->visits, map_pair(event->waker, event->user_stack)) ||
		map_find(&survey->awaited, map_pair(event->waker, event->resource));
	evidence->last_waker_start_ns = MAX(evidence->last_waker_start_ns, waker->start_ns);
	evidence->waker_is_a_service |=
		waker->role == THREAD_TARGET && survey->members[waker->process] > 1;
	look_at_waker(survey->view, event, evidence);
}

static bool awaits_busy_child(const struct survey *survey, const struct capture_event *event)
{
	const struct capture *capture = survey->view->capture;
	uint32_t child = model_holder(survey->view->model, event);

	return child && capture->resources.items[event->resource].type == RESOURCE_CHILD &&
	       survey->members[capture->threads.items[child].process] == 1 &&
	       !survey->threads[child].rest_depth;
}

static void weigh(struct survey *survey, const struct capture_event *event,
		  struct evidence *evidence)
{
	const struct view *view = survey->view;
	const struct capture_thread *thread = &view->capture->threads.items[event->thread];
	const struct thread_habits *habits = &survey->threads[event->thread];
	uint64_t life_ns = thread->end_ns - thread->start_ns;
	uint32_t depth = view->model->user[event->user_stack].depth + 1;
	uint64_t visit = map_pair(event->thread, event->user_stack);

	evidence->total_ns += event->weight_ns;
	evidence->several_threads |=
		event->thread != view->capture->events.items[evidence->example].thread;
	evidence->first_end_ns = MIN(evidence->first_end_ns, event_end_ns(event));
	if (!(event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END)) &&
	    event->duration_ns < life_ns / 5 * 4)
		evidence->repeated_ns += event->weight_ns;
	if (habits->rest_depth && habits->rest_depth <= depth)
		evidence->nested_ns += event->weight_ns;
	if (habits->least_depth == depth && habits->most_depth > depth)
		evidence->outermost_ns += event->weight_ns;
	if (!habits->holds_others_up && habits->other_ns <= life_ns / LONE_DIVISOR)
		evidence->lone_ns += event->weight_ns;
	evidence->busy_child_ns += awaits_busy_child(survey, event) ? event->weight_ns : 0;
	evidence->revisited |= map_find(&survey->woken, visit) != NULL;
	if (!waking_thread(event))
		return;
	map_insert(&survey->woken, visit);
	weigh_waker(survey, event, evidence);
}

static uint64_t place_of(const struct view *view, uint32_t id)
{
	return map_pair(view->capture->events.items[id].user_stack,
			view->model->events[id].kind * OP_COUNT +
				view->model->events[id].operation);
}

void evidence_settle(struct view *view, evidence_filter *wanted, evidence_judge *judge)
{
	_cleanup_(survey_deinit) struct survey survey = { .view = view };
	_cleanup_vec_ VEC(uint32_t) open = {};

	for (uint32_t id = 1; id < view->capture->events.count; id++)
		if (view->events[id].reason == REASON_OPEN && (!wanted || wanted(view, id)))
			vec_push(&open, id);
	if (!open.count)
		return;
	count_members(&survey);
	learn_habits(&survey);
	vec_for_each(id, &open) {
		struct map_entry *place = map_insert(&survey.places, place_of(view, *id));

		if (!place->value) {
			vec_push(&survey.groups, { .example = *id, .first_end_ns = UINT64_MAX });
			place->value = survey.groups.count;
		}
		weigh(&survey, &view->capture->events.items[*id],
		      &survey.groups.items[place->value - 1]);
	}

	_cleanup_free_ uint8_t *reasons = xcalloc(survey.groups.count, sizeof(*reasons));

	for (size_t i = 0; i < survey.groups.count; i++)
		reasons[i] = judge(view, &survey.groups.items[i]);
	vec_for_each(id, &open) {
		struct judgement *judged = &view->events[*id];

		judged->reason = reasons[map_value(&survey.places, place_of(view, *id)) - 1];
		judged->idle = judged->reason >= REASON_PRESET;
	}
}
