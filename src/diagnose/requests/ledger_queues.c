#include "diagnose/requests/ledger_queues.h"

#include <sys/param.h>

#include "model/timeline.h"
#include "model/user_stack.h"

enum {
	MAX_WORKERS = 32, /* of more, so many speak for all */
	MAX_LOOKS = 512,  /* among the waits of tasks, for one instant */
};

#define CLIPPED (EVENT_CLIPPED_START | EVENT_CLIPPED_END)

bool ledger_queues_for_all(const struct walk *walk, const struct request *request)
{
	const struct capture *capture = walk->view->capture;

	if (!request->service)
		return false;
	if (!request->flow)
		return true;
	/* A connection that has had a request belongs to its thread. */
	return !walk->waterfall && walk->model->workers[request->service].threads.count > 1 &&
	       capture->socket_requests.items[request->row].flags & SOCKET_FIRST &&
	       request_of_flow(walk->model, request->flow, request->start_ns);
}

/* It would take the request, so the request is not in its queue. */
static bool is_free(const struct walk *walk, uint32_t wait)
{
	const struct event_class *class = &walk->view->model->events[wait];

	return wait && (class->kind == KIND_POLL || class->operation == OP_ACCEPT ||
			class->operation == OP_SIGNAL);
}

typedef VEC(uint32_t) thread_vec;

/* Where all workers are stuck, none was seen to read. Then any thread that is stuck may be one. */
static void list_stuck_threads(const struct walk *walk, uint32_t service, thread_vec *threads)
{
	const struct view *view = walk->view;
	const struct capture *capture = view->capture;
	uint32_t pid = capture->processes.items[capture->services.items[service].process].pid;
	int best = 0;

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_process *process = capture_thread_process(capture, id);
		uint32_t wait = view->model->last_wait[id];
		const struct preset_rule *rule = idle_rule(view, wait);
		enum wait_kind kind = view->model->events[wait].kind;

		if ((process->pid != pid && process->parent_pid != pid) || is_free(walk, wait) ||
		    capture->threads.items[id].role != THREAD_TARGET ||
		    (rule && rule->hint == HINT_IDLE))
			continue;

		/* Helpers and supervisors wait in these ways too. */
		int likelihood = kind == KIND_CHILD ? 1 : kind == KIND_CONDITION ? 2 : 3;

		if (likelihood > best)
			threads->count = 0;
		best = MAX(best, likelihood);
		if (likelihood == best)
			vec_push(threads, id);
	}
}

void ledger_pay_workers(struct walk *walk, struct debt debt)
{
	const struct workers *workers = &walk->model->workers[debt.id];
	uint64_t middle_ns = debt.from_ns + (debt.to_ns - debt.from_ns) / 2;
	_cleanup_vec_ thread_vec busy = {};

	for (size_t i = 0; i < workers->threads.count && busy.count < MAX_WORKERS; i++) {
		uint32_t thread = workers->threads.items[(i + middle_ns) % workers->threads.count];

		if (timeline_covers(walk->view->model->timeline, thread, middle_ns) &&
		    !is_free(walk, flow_wait_at(&walk->model->flows, thread, middle_ns)))
			vec_push(&busy, thread);
	}
	if (!workers->threads.count)
		list_stuck_threads(walk, debt.id, &busy);
	busy.count = MIN(busy.count, walk->waterfall ? 1 : MAX_WORKERS);
	if (!busy.count) {
		walk_pass(walk, debt, DEBTOR_FLOW, walk->ledger->steps.items[debt.step].thread);
		return;
	}
	debt.count /= (double)busy.count;
	vec_for_each(thread, &busy)
		walk_pass(walk, debt, DEBTOR_FLOW, *thread);
}

static uint64_t peer_key(const struct capture *capture, uint32_t thread, const char *peer)
{
	return hash_number((uintptr_t)peer) + capture->threads.items[thread].process;
}

static int compare_task_waits(const void *left, const void *right)
{
	const struct task_wait *a = left, *b = right;

	return COMPARE(a->process, b->process) ?: COMPARE(a->from_ns, b->from_ns) ?: COMPARE(a->event, b->event);
}

static uint64_t task_place(const struct capture_event *event)
{
	return hash_number(event->task) + event->user_stack;
}

static bool is_always_there(const struct walk *walk, const struct map *places_ns, uint32_t id)
{
	const struct capture *capture = walk->view->capture;

	return walk->view->model->events[id].kind != KIND_LOCK &&
	       map_value(places_ns, task_place(&capture->events.items[id])) >
		       capture->info.window_ns / 5 * 4;
}

/* A task that is always in one place is a ticker or a consumer, unless all are like that. */
static void drop_background(struct walk *walk)
{
	const struct capture *capture = walk->view->capture;
	_cleanup_(map_deinit) struct map places_ns = {};
	uint64_t sums_ns[2] = {};
	size_t kept = 0;

	vec_for_each(wait, &walk->task_waits)
		map_insert(&places_ns, task_place(&capture->events.items[wait->event]))->value +=
			wait->to_ns - wait->from_ns;
	vec_for_each(wait, &walk->task_waits)
		sums_ns[is_always_there(walk, &places_ns, wait->event)] +=
			wait->to_ns - wait->from_ns;
	vec_for_each(wait, &walk->task_waits)
		if (sums_ns[false] < sums_ns[true] / 2 ||
		    !is_always_there(walk, &places_ns, wait->event))
			walk->task_waits.items[kept++] = *wait;
	walk->task_waits.count = kept;
}

/* A task that was asleep as the recording began, and goes on in that place, is likely a ticker. */
static void doubt_tickers(struct walk *walk)
{
	const struct capture *capture = walk->view->capture;
	_cleanup_(map_deinit) struct map tickers = {};

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (event->flags & EVENT_TASK && event->flags & EVENT_CLIPPED_START &&
		    walk->view->model->events[id].kind == KIND_SLEEP)
			map_insert(&tickers, task_place(event));
	}
	vec_for_each(wait, &walk->task_waits)
		if (map_find(&tickers, task_place(&capture->events.items[wait->event])))
			wait->doubt = 2;
}

static void note_peer(struct walk *walk, uint32_t id)
{
	const struct model *facts = walk->view->model;
	const struct capture *capture = walk->view->capture;
	const struct capture_event *event = &capture->events.items[id];
	uint32_t peer = capture->resources.items[event->resource].flags & RESOURCE_OUTBOUND
				? event->resource
				: map_value(&facts->peers, event->user_stack);

	if (peer && facts->user[event->user_stack].site)
		map_insert(&walk->peer_waits,
			   peer_key(capture, event->thread, capture->resources.items[peer].name))
			->value = id;
	if (facts->events[id].kind != KIND_NETWORK)
		map_insert(&walk->peer_waits, peer_key(capture, event->thread, NULL))->value = id;
}

void ledger_list_task_waits(struct walk *walk)
{
	const struct view *view = walk->view;
	const struct capture *capture = view->capture;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (!(event->flags & EVENT_TASK))
			continue;

		const struct capture_resource *resource =
			&capture->resources.items[event->resource];
		const struct preset_rule *rule = idle_rule(view, id);
		enum wait_kind kind = view->model->events[id].kind;
		/* It was seen at instants, and stands for some time on either side. */
		uint64_t margin_ns =
			(MAX(event->weight_ns, event->duration_ns) - event->duration_ns) / 2;

		if (kind == KIND_RUNQUEUE || (rule && rule->hint == HINT_IDLE) ||
		    resource->flags & (RESOURCE_ACCEPTED | RESOURCE_LISTENING) ||
		    ((event->flags & CLIPPED) == CLIPPED && kind != KIND_LOCK))
			continue;
		note_peer(walk, id);
		vec_push(&walk->task_waits,
			 { .from_ns = event->start_ns - MIN(event->start_ns, margin_ns),
			   .to_ns = event_end_ns(event) + margin_ns,
			   .process = capture->threads.items[event->thread].process,
			   .event = id,
			   /* A request that awaits a call has that call to show. */
			   .doubt = kind == KIND_NETWORK });
	}
	vec_sort(&walk->task_waits, compare_task_waits);
	drop_background(walk);
	doubt_tickers(walk);
}

size_t ledger_parked_tasks(const struct walk *walk, uint32_t thread, uint64_t time_ns,
			   uint32_t waits[MAX_PARKED_TASKS])
{
	const struct task_wait *all = walk->task_waits.items;
	const struct task_wait now = { .from_ns = time_ns,
				       .process =
					       walk->view->capture->threads.items[thread].process,
				       .event = UINT32_MAX };
	size_t end = 0, count = 0;
	uint8_t doubt = UINT8_MAX;

	for (size_t high = walk->task_waits.count; end < high;) {
		size_t middle = end + (high - end) / 2;

		if (compare_task_waits(&all[middle], &now) < 0)
			end = middle + 1;
		else
			high = middle;
	}
	for (size_t i = end; i-- && end - i <= MAX_LOOKS && all[i].process == now.process;) {
		if (all[i].to_ns <= time_ns || all[i].doubt > doubt)
			continue;
		count = all[i].doubt < doubt ? 0 : count;
		doubt = all[i].doubt;
		if (count < MAX_PARKED_TASKS)
			waits[count++] = all[i].event;
	}
	return count;
}

uint32_t ledger_task_awaiting(const struct walk *walk, uint32_t thread, const char *peer)
{
	return map_value(&walk->peer_waits, peer_key(walk->view->capture, thread, peer));
}

bool ledger_shows_tasks(const struct walk *walk, uint32_t thread)
{
	return ledger_task_awaiting(walk, thread, NULL);
}
