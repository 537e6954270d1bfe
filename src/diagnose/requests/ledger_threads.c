#include "diagnose/requests/ledger_threads.h"

#include <sys/param.h>

#include "diagnose/blame.h"
#include "diagnose/requests/ledger_queues.h"
#include "model/kernel_stack.h"
#include "model/requests/phases.h"
#include "model/timeline.h"

static const struct capture_event *event_of(const struct walk *walk, uint32_t id)
{
	return &walk->view->capture->events.items[id];
}

static const struct step *step_of(const struct walk *walk, struct debt debt)
{
	return &walk->ledger->steps.items[debt.step];
}

/* Where a major fault waits for the disk, the kernel's work on it is a part of the same cause. */
static uint32_t fault_of_sample(const struct walk *walk, uint32_t id)
{
	const struct capture_event *event = event_of(walk, id);

	return event->state == STATE_RUNNING &&
			       walk->view->model->kernel[event->kernel_stack].marks &
				       (KERNEL_FAULT | KERNEL_RECLAIM)
		       ? map_value(&walk->faults, event->user_stack)
		       : 0;
}

void ledger_list_faults(struct walk *walk)
{
	for (uint32_t id = 1; id < walk->view->capture->events.count; id++)
		if (walk->view->model->events[id].kind == KIND_FAULT &&
		    event_of(walk, id)->user_stack) {
			struct map_entry *known =
				map_insert(&walk->faults, event_of(walk, id)->user_stack);

			if (!known->value ||
			    walk->view->model->events[known->value].operation == OP_RECLAIM)
				known->value = id;
		}
}

static struct booking booking_of(const struct walk *walk, uint32_t id)
{
	id = fault_of_sample(walk, id) ?: id;

	const struct capture_event *event = event_of(walk, id);

	return (struct booking){ .key = { .type = STEP_THREAD,
					  .kind = walk->view->model->events[id].kind,
					  .operation = walk->view->model->events[id].operation,
					  .resource = model_resource(walk->view->model, id),
					  .user_stack = event->user_stack,
					  .kernel_stack = event->kernel_stack,
					  .of_task = (event->flags & EVENT_TASK) != 0 },
				 .thread = event->thread,
				 .event = id };
}

/* Whoever ends these only brings the news. */
static bool is_root_cause(enum wait_kind kind)
{
	return kind == KIND_SLEEP || kind == KIND_DISK || kind == KIND_FAULT ||
	       kind == KIND_DEADLOCK;
}

struct blocker_of_wait {
	enum debtor debtor;
	uint32_t id; /* 0 if there is none to follow */
};

static struct blocker_of_wait who_holds_up(const struct walk *walk, uint32_t wait)
{
	const struct view *view = walk->view;

	if (event_of(walk, wait)->state != STATE_BLOCKED ||
	    is_root_cause(view->model->events[wait].kind) ||
	    (event_of(walk, wait)->flags & EVENT_TASK))
		return (struct blocker_of_wait){};

	uint32_t last = blame_last_wait(view, wait),
		 lock = timeline_lock(view->model->timeline, last);
	const struct capture_event *event = event_of(walk, last);
	uint32_t thread =
		event->wake_source == WAKE_THREAD ? event->waker : model_holder(view->model, event);

	if (lock && event->wake_source == WAKE_THREAD && event->waker)
		return (struct blocker_of_wait){ DEBTOR_LOCK, lock };
	if (view->capture->threads.items[thread].kernel_thread)
		return (struct blocker_of_wait){};
	return (struct blocker_of_wait){ DEBTOR_FLOW, thread };
}

/* A thread that waits to be given work holds nothing up: the one that will give it does. */
static bool awaits_work(const struct walk *walk, struct debt debt, uint32_t wait, uint32_t waker)
{
	const struct capture *capture = walk->view->capture;
	const struct capture_event *event = event_of(walk, wait);
	const struct event_class *class = &walk->view->model->events[wait];
	enum step_type type = step_of(walk, debt)->key.type;

	if (type != STEP_QUEUE && type != STEP_HANDOVER && type != STEP_WORKER)
		return false;
	if (class->kind != KIND_CONDITION && class->kind != KIND_CHANNEL &&
	    class->kind != KIND_POLL && !may_be_semaphore(class->operation))
		return false;
	return capture->threads.items[waker].process ==
		       capture->threads.items[event->thread].process &&
	       !request_of_flow(walk->model, event->thread,
				event->start_ns + event->duration_ns / 2);
}

/* Nothing says which task is whose, but the tasks that are parked speak for the requests that are.
 */
static bool pay_parked_tasks(struct walk *walk, struct debt debt, uint32_t thread)
{
	uint32_t waits[MAX_PARKED_TASKS];
	size_t count = ledger_parked_tasks(walk, thread,
					   debt.from_ns + (debt.to_ns - debt.from_ns) / 2, waits);

	count = walk->waterfall ? MIN(count, 1) : count;
	debt.count /= (double)(count ?: 1);
	for (size_t i = 0; i < count; i++) {
		struct booking booking = booking_of(walk, waits[i]);

		walk_book(walk, debt, &booking);
	}
	return count;
}

static void pay_parked(struct walk *walk, struct debt debt, uint32_t wait)
{
	const struct capture *capture = walk->view->capture;
	const struct capture_event *event = event_of(walk, wait);
	struct booking booking = booking_of(walk, wait);
	uint32_t waker = event->wake_source == WAKE_THREAD ? event->waker : 0;

	if (debt.debtor == DEBTOR_UPLOAD) {
		booking = (struct booking){
			.key = { .type = STEP_CLIENT, .kind = KIND_NETWORK, .operation = OP_READ },
			.thread = event->thread
		};
		walk_book(walk, debt, &booking);
		return;
	}
	if (pay_parked_tasks(walk, debt, event->thread))
		return;
	booking.key.type = STEP_PARKED;
	booking.key.kind = KIND_POLL;
	booking.key.operation = OP_NONE;
	booking.key.resource = "";
	if (capture->threads.items[waker].process == capture->threads.items[event->thread].process)
		walk_book_and_pass(walk, debt, &booking, DEBTOR_FLOW, waker);
	else
		walk_book(walk, debt, &booking);
}

static bool awaits_client(const struct walk *walk, uint32_t wait)
{
	return walk->view->model->events[wait].kind == KIND_NETWORK &&
	       walk->view->capture->resources.items[event_of(walk, wait)->resource].flags &
		       RESOURCE_ACCEPTED;
}

/* A task stays parked on its socket after the request has come, until its runtime gets to it. */
static void pay_client(struct walk *walk, struct debt debt, struct booking booking)
{
	booking.key.type = STEP_CLIENT;
	booking.key.resource = "";
	if (booking.key.of_task && booking.key.operation != OP_WRITE &&
	    debt.debtor != DEBTOR_UPLOAD)
		booking = (struct booking){
			.key = { .type = STEP_THREAD, .kind = KIND_RUNQUEUE, .of_task = true },
			.thread = booking.thread
		};
	walk_book(walk, debt, &booking);
}

static void pay_wait(struct walk *walk, struct debt debt, uint32_t wait)
{
	if (debt_ns(debt) <= 0)
		return;

	const struct step *step = step_of(walk, debt);
	struct blocker_of_wait blocker = who_holds_up(walk, wait);
	uint32_t waker = blocker.debtor == DEBTOR_LOCK ? event_of(walk, wait)->waker : blocker.id;
	struct booking booking = booking_of(walk, wait);
	bool serves = step->key.type == STEP_ROOT || step->key.type == STEP_CALL ||
		      step->key.type == STEP_SHARED;

	if (serves && is_event_loop_wait(walk->view->model, wait))
		pay_parked(walk, debt, wait);
	else if (!step->cause && awaits_client(walk, wait))
		pay_client(walk, debt, booking);
	/* One that was waiting for the same thing was only further ahead in the queue. */
	else if (step->key.type == STEP_THREAD && blame_same_queue(walk->view, step->event, wait))
		walk_pass(walk, debt, blocker.debtor, blocker.id);
	else if (awaits_work(walk, debt, wait, waker))
		walk_pass(walk, debt, DEBTOR_FLOW, waker);
	else if (blocker.id)
		walk_book_and_pass(walk, debt, &booking, blocker.debtor, blocker.id);
	else
		walk_book(walk, debt, &booking);
}

/* A request's own calls are phases of it, so those that its event loop awaits are of others. */
static bool may_await_call(const struct walk *walk, struct debt debt, uint32_t wait)
{
	const struct step *step = step_of(walk, debt);
	enum wait_kind kind = walk->view->model->events[wait].kind;
	uint32_t resource = event_of(walk, wait)->resource;

	if (is_event_loop_wait(walk->view->model, wait))
		return step->key.type >= STEP_THREAD;
	return kind == KIND_NETWORK && !(walk->view->capture->resources.items[resource].flags &
					 (RESOURCE_ACCEPTED | RESOURCE_LISTENING));
}

static void pay_event(struct walk *walk, struct debt debt, uint32_t id)
{
	struct phase_list calls = {};

	if (may_await_call(walk, debt, id))
		calls = phases_within(&walk->model->awaited, debt.id, debt.from_ns, debt.to_ns);
	for (size_t i = 0; i < calls.count; i++) {
		const struct phase *call = &calls.items[i];

		pay_wait(walk, debt_within(debt, 0, call->from_ns), id);
		walk_pass(walk, debt_within(debt, call->from_ns, call->to_ns), DEBTOR_CALL,
			  call->id);
		debt = debt_within(debt, call->to_ns, UINT64_MAX);
	}
	pay_wait(walk, debt, id);
}

static struct booking unsampled(const struct walk *walk, uint32_t flow)
{
	bool task = flow_is_task(&walk->model->flows, flow);

	return (struct booking){ .key = { .type = task ? STEP_UNSEEN : STEP_THREAD,
					  .kind = task ? KIND_OTHER : KIND_CPU,
					  .of_task = task },
				 .thread = flow_thread(&walk->model->flows, flow) };
}

/* The time between two recorded waits. `sample` is one from within it, or 0. */
static void pay_gap(struct walk *walk, struct debt debt, uint32_t sample)
{
	struct booking booking = sample ? booking_of(walk, sample) : unsampled(walk, debt.id);

	if (walk->waterfall)
		walk_book(walk, debt, &booking);
	else if (debt_ns(debt) > 0)
		vec_push(&walk->shares, { debt, debt_ns(debt), 0 });
}

static void note_sample(struct walk *walk, struct debt debt, uint32_t id)
{
	const struct capture_event *event = event_of(walk, id);
	struct debt part =
		debt_within(debt, event->start_ns, event_end_ns(event) + !event->duration_ns);
	double ns = debt_ns(part) * (double)event->weight_ns / (double)(event->duration_ns ?: 1);

	if (ns > 0)
		vec_push(&walk->shares, { part, ns, id });
}

static void pay_traced(struct walk *walk, struct debt debt)
{
	struct id_list events = flow_events(&walk->model->flows, debt.id);
	uint32_t sample = 0;

	for (size_t i = flow_position(&walk->model->flows, debt.id, debt.from_ns);
	     i < events.count && event_of(walk, events.ids[i])->start_ns < debt.to_ns; i++) {
		const struct capture_event *event = event_of(walk, events.ids[i]);

		if (event_end_ns(event) < debt.from_ns)
			continue;
		if (!walk->waterfall && event_is_sample(event)) {
			note_sample(walk, debt, events.ids[i]);
		} else if (!event->duration_ns) {
			sample = events.ids[i];
		} else {
			pay_gap(walk, debt_within(debt, 0, event->start_ns), sample);
			pay_event(walk, debt_within(debt, event->start_ns, event_end_ns(event)),
				  events.ids[i]);
			debt = debt_within(debt, event_end_ns(event), UINT64_MAX);
			sample = 0;
		}
	}
	pay_gap(walk, debt, sample);
}

void ledger_pay_flow(struct walk *walk, struct debt debt)
{
	if (flow_is_task(&walk->model->flows, debt.id)) {
		pay_traced(walk, debt);
		return;
	}

	const struct capture_thread *thread = &walk->view->capture->threads.items[debt.id];
	uint64_t end_ns = MAX(thread->role == THREAD_SEEN ? 0 : thread->end_ns, thread->start_ns);
	struct booking unseen = { .key = { .type = STEP_UNSEEN, .kind = KIND_OTHER },
				  .thread = debt.id };
	struct debt traced = debt_within(debt, thread->start_ns, end_ns);

	walk_book(walk, debt_within(debt, 0, thread->start_ns), &unseen);
	if (debt_ns(traced) > 0)
		pay_traced(walk, traced);
	walk_book(walk, debt_within(debt, end_ns, UINT64_MAX), &unseen);
}

/* At each instant the lock was held by the thread that released it next. */
void ledger_pay_lock(struct walk *walk, struct debt debt)
{
	struct id_list releases =
		timeline_releases(walk->view->model->timeline, debt.id, debt.from_ns);

	for (size_t i = 0; i < releases.count && debt.from_ns < debt.to_ns; i++) {
		const struct capture_event *release = event_of(walk, releases.ids[i]);

		walk_pass(walk, debt_within(debt, 0, event_end_ns(release)), DEBTOR_FLOW,
			  release->waker);
		debt = debt_within(debt, event_end_ns(release), UINT64_MAX);
	}
	walk_keep(walk, debt);
}

/* Equal for the shares that speak for each other: those of one step and one program. */
static uint64_t pool_of(const struct walk *walk, const struct sample_share *share)
{
	const struct flows *flows = &walk->model->flows;
	const char *program =
		capture_thread_process(walk->view->capture, flow_thread(flows, share->debt.id))
			->comm;

	return hash_number((uintptr_t)program) + 2ULL * share->debt.step +
	       flow_is_task(flows, share->debt.id);
}

struct pool {
	double gap_ns, wait_ns, cpu_ns;
};

/* The part of the gaps that is not known to be waits. A task has only samples, for all of it. */
static double running_ns(const struct pool *pool, bool task)
{
	if (task && pool->wait_ns > 0)
		return pool->gap_ns * pool->cpu_ns / (pool->cpu_ns + pool->wait_ns);
	return MAX(pool->gap_ns - pool->wait_ns, 0);
}

static void pay_share(struct walk *walk, const struct sample_share *share, const struct pool *pool)
{
	double cpu_ns = running_ns(pool, flow_is_task(&walk->model->flows, share->debt.id));
	struct booking booking = unsampled(walk, share->debt.id);
	struct debt debt = share->debt;

	if (!share->event) {
		debt.count *= pool->cpu_ns > 0 ? 0 : cpu_ns / pool->gap_ns;
		walk_book(walk, debt, &booking);
		return;
	}
	debt.count *= share->ns / debt_ns(debt) *
		      (event_of(walk, share->event)->state == STATE_RUNNING
			       ? cpu_ns / pool->cpu_ns
			       : (pool->gap_ns - cpu_ns) / pool->wait_ns);
	pay_event(walk, debt, share->event);
}

void ledger_pay_shares(struct walk *walk)
{
	_cleanup_(map_deinit) struct map places = {};
	_cleanup_(arena_deinit) struct arena pools = {};

	vec_for_each(share, &walk->shares) {
		struct map_entry *place = map_insert(&places, pool_of(walk, share));
		struct pool *pool = place->pointer ?: arena_alloc(&pools, sizeof(*pool));

		place->pointer = pool;
		if (!share->event)
			pool->gap_ns += share->ns;
		else if (event_of(walk, share->event)->state == STATE_RUNNING)
			pool->cpu_ns += share->ns;
		else
			pool->wait_ns += share->ns;
	}
	vec_for_each(share, &walk->shares)
		pay_share(walk, share, map_pointer(&places, pool_of(walk, share)));
	walk->shares.count = 0;
}
