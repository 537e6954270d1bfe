/*
 * Debts are paid in rounds. Before each, those of one step to one debtor are added up over time,
 * so a thread with a thousand requests queued behind it is looked at once.
 */
#include "diagnose/requests/ledger.h"

#include <sys/param.h>

#include "diagnose/requests/ledger_queues.h"
#include "diagnose/requests/ledger_threads.h"
#include "model/requests/phases.h"
#include "model/user_stack.h"

enum {
	/* Each waiter in a queue that passes a wake-up along takes one. */
	MAX_ROUNDS = 300
};

static void pay_phase(struct walk *walk, struct debt debt, const struct phase *phase)
{
	static const struct step_key keys[] = {
		[PHASE_QUEUED] = { .type = STEP_QUEUE, .kind = KIND_OTHER },
		[PHASE_WORKER] = { .type = STEP_WORKER, .kind = KIND_CONDITION },
		[PHASE_HANDOVER] = { .type = STEP_HANDOVER, .kind = KIND_OTHER },
		[PHASE_SHARED] = { .type = STEP_SHARED, .kind = KIND_OTHER },
	};
	const struct request *request = &walk->model->requests.items[phase->owner];
	enum debtor flow = phase->uploading ? DEBTOR_UPLOAD : DEBTOR_FLOW;
	struct booking booking = { .key = keys[phase->type] };

	switch (phase->type) {
	case PHASE_CALL:
		walk_pass(walk, debt, DEBTOR_CALL, phase->id);
		break;
	case PHASE_POOL:
		/* Where its runtime shows the place of the wait, that says more. */
		if (ledger_shows_tasks(walk, request->thread)) {
			walk_pass(walk, debt, DEBTOR_FLOW, request->reply_flow);
			break;
		}
		booking.key = (struct step_key){ .type = STEP_QUEUE,
						 .kind = KIND_OTHER,
						 .resource = "a free connection" };
		booking.thread = flow_thread(&walk->model->flows, request->reply_flow);
		walk_book_and_pass(walk, debt, &booking, DEBTOR_POOL, phase->id);
		break;
	case PHASE_OWN:
		walk_pass(walk, debt, flow, phase->id);
		break;
	case PHASE_CLIENT:
		booking = walk_booking_at(walk, STEP_CLIENT, phase->id,
					  debt.from_ns + (debt.to_ns - debt.from_ns) / 2);
		booking.key.operation = OP_WRITE;
		walk_book(walk, debt, &booking);
		break;
	default:
		booking.thread = flow_thread(&walk->model->flows, phase->id);
		if (phase->type == PHASE_QUEUED && ledger_queues_for_all(walk, request))
			walk_book_and_pass(walk, debt, &booking, DEBTOR_WORKERS, request->service);
		else
			walk_book_and_pass(walk, debt, &booking, flow, phase->id);
	}
}

static void pay_request(struct walk *walk, struct debt debt)
{
	struct phase_list phases =
		phases_within(&walk->model->phases, debt.id, debt.from_ns, debt.to_ns);

	for (const struct phase *phase = phases.items; phases.count--; phase++)
		pay_phase(walk, debt_within(debt, phase->from_ns, phase->to_ns), phase);
}

/* Books the debt up to the instant, and returns the rest. */
static struct debt book_until(struct walk *walk, struct debt debt, uint64_t until_ns,
			      struct booking booking, enum step_type type,
			      enum wait_operation operation)
{
	booking.key.type = type;
	booking.key.operation = operation;
	walk_book(walk, debt_within(debt, 0, until_ns), &booking);
	return debt_within(debt, until_ns, UINT64_MAX);
}

/* The thread of another process that delivered the answer, if it came from this host. */
static uint32_t answering_thread(const struct walk *walk, const struct call *call)
{
	const struct capture *capture = walk->view->capture;
	uint32_t wait = flow_wait_at(&walk->model->flows, call->read_flow, call->answered_ns - 1);
	const struct capture_event *event = &capture->events.items[wait];
	const struct capture_thread *waker = &capture->threads.items[event->waker];

	return event->wake_source == WAKE_THREAD && !waker->kernel_thread &&
			       walk->view->model->events[wait].kind == KIND_NETWORK &&
			       event_end_ns(event) <= call->read_ns
		       ? event->waker
		       : 0;
}

/* Only totals are known of stalls and retransmits, so they are booked at the start. */
static void pay_unfollowed_call(struct walk *walk, struct debt debt, struct booking booking)
{
	const struct call *call = &walk->model->calls.items[booking.call];
	const struct capture_socket_call *row = &walk->view->capture->socket_calls.items[call->row];
	uint64_t usual_ns = map_value(&walk->model->answer_ns, (uintptr_t)booking.key.resource);

	debt = book_until(walk, debt, call->sent_ns + MIN(row->stalled_ns, row->duration_ns),
			  booking, STEP_PEER, OP_WRITE);
	if (row->retransmits)
		debt = book_until(walk, debt, call->answered_ns - MIN(usual_ns, call->answered_ns),
				  booking, STEP_RETRANSMIT, OP_NONE);
	booking.key.operation = OP_READ;
	walk_book_and_pass(walk, debt, &booking, DEBTOR_FLOW, answering_thread(walk, call));
}

static void pay_call(struct walk *walk, struct debt debt)
{
	const struct capture *capture = walk->view->capture;
	const struct call *call = &walk->model->calls.items[debt.id];
	const struct request *peer = &walk->model->requests.items[call->peer_request];
	struct booking booking =
		walk_booking_at(walk, STEP_PEER, call->read_flow,
				call->sent_ns + (call->answered_ns - call->sent_ns) / 2);

	booking.call = debt.id;
	booking.key.resource =
		capture->resources.items[capture->socket_calls.items[call->row].peer].name;
	if (capture->socket_calls.items[call->row].flags & SOCKET_UNCONNECTED) {
		book_until(walk, debt, UINT64_MAX, booking, STEP_PEER, OP_CONNECT);
		return;
	}
	if (!walk->view->model->user[booking.key.user_stack].site) {
		booking.event = ledger_task_awaiting(walk, booking.thread, booking.key.resource)
					?: booking.event;
		booking.key.user_stack = capture->events.items[booking.event].user_stack;
	}
	debt = book_until(walk, debt, call->start_ns, booking, STEP_PEER, OP_READ);
	debt = book_until(walk, debt, call->sent_ns, booking, STEP_PEER, OP_CONNECT);
	if (!call->peer_request) {
		pay_unfollowed_call(walk, debt, booking);
		return;
	}
	debt = book_until(walk, debt, peer->start_ns, booking, STEP_TRANSIT, OP_NONE);
	booking.key.type = STEP_CALL;
	walk_book_and_pass(walk, debt_within(debt, 0, peer->end_ns), &booking, DEBTOR_REQUEST,
			   call->peer_request);
	book_until(walk, debt_within(debt, peer->end_ns, UINT64_MAX), UINT64_MAX, booking,
		   STEP_TRANSIT, OP_NONE);
}

static void pay_pool(struct walk *walk, struct debt debt)
{
	uint32_t ahead = walk->model->calls.items[debt.id].after;
	const struct call *call = &walk->model->calls.items[ahead];
	uint64_t from_ns = call->after ? call->start_ns : 0;

	walk_pass(walk, debt_within(debt, 0, from_ns), DEBTOR_POOL, ahead);
	walk_pass(walk, debt_within(debt, from_ns, UINT64_MAX), DEBTOR_CALL, ahead);
}

/* Where a debt begins or ends. */
struct edge {
	uint64_t time_ns;
	double count; /* negative at an end */
	uint32_t step, id;
	uint8_t debtor;
};

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return COMPARE(a->step, b->step) ?: COMPARE(a->debtor, b->debtor) ?: COMPARE(a->id, b->id) ?:
	       COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->count, b->count);
}

static void pay_round(struct walk *walk)
{
	static void (*const payers[])(struct walk *, struct debt) = {
		[DEBTOR_REQUEST] = pay_request,  [DEBTOR_CALL] = pay_call,
		[DEBTOR_FLOW] = ledger_pay_flow, [DEBTOR_UPLOAD] = ledger_pay_flow,
		[DEBTOR_LOCK] = ledger_pay_lock, [DEBTOR_WORKERS] = ledger_pay_workers,
		[DEBTOR_POOL] = pay_pool,
	};
	_cleanup_vec_ VEC(struct edge) edges = {};
	size_t open = 0;
	long double count = 0;

	vec_for_each(debt, &walk->debts) {
		vec_push(&edges,
			 { debt->from_ns, debt->count, debt->step, debt->id, debt->debtor });
		vec_push(&edges, { debt->to_ns, -debt->count, debt->step, debt->id, debt->debtor });
	}
	walk->debts.count = 0;
	vec_sort(&edges, compare_edges);
	vec_for_each(edge, &edges) {
		open = edge->count > 0 ? open + 1 : open - 1;
		count = open ? count + edge->count : 0;
		if (open && edge->time_ns < edge[1].time_ns)
			payers[edge->debtor](walk, (struct debt){ edge->time_ns, edge[1].time_ns,
								  (double)count, edge->step,
								  edge->id, edge->debtor });
	}
	ledger_pay_shares(walk);
}

static void fill(struct ledger *ledger, const struct view *view, const struct request_model *model,
		 struct id_list requests, bool waterfall)
{
	struct walk walk = {
		.ledger = ledger, .model = model, .view = view, .waterfall = waterfall
	};
	double local_ns = 0, all_ns = 0;

	*ledger = (struct ledger){};
	vec_push(&ledger->steps, { .key = { .resource = "", .program = "", .kind = KIND_OTHER } });
	for (size_t i = 0; i < requests.count; i++) {
		const struct request *request = &model->requests.items[requests.ids[i]];
		struct debt debt = { .from_ns = request->start_ns,
				     .to_ns = request->end_ns,
				     .count = waterfall ? 1 : request->count };

		ledger->steps.items[0].ns += debt_ns(debt);
		local_ns += (double)request_duration_ns(request);
		all_ns += (double)request_duration_ns(request) * request->rows;
		walk_pass(&walk, debt, DEBTOR_REQUEST, requests.ids[i]);
	}
	ledger->rows = local_ns > 0 ? all_ns / local_ns : 1;
	if (requests.count) {
		ledger_list_task_waits(&walk);
		ledger_list_faults(&walk);
	}
	for (int round = 1; walk.debts.count; round++) {
		walk.last_round = round == MAX_ROUNDS;
		pay_round(&walk);
	}
	intern_deinit(&walk.keys);
	vec_deinit(&walk.debts);
	vec_deinit(&walk.shares);
	vec_deinit(&walk.task_waits);
	map_deinit(&walk.peer_waits);
	map_deinit(&walk.faults);
}

void ledger_init(struct ledger *ledger, const struct view *view, const struct request_model *model,
		 struct id_list requests)
{
	fill(ledger, view, model, requests, false);
}

static int outermost_first(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return COMPARE(a->from_ns, b->from_ns) ?: COMPARE(a->step, b->step) ?: COMPARE(a->leaf, b->leaf);
}

/* Where a step was left with all of a segment's time, that segment is the leaf. */
static void drop_repeats(struct ledger *ledger)
{
	size_t kept = 0;

	vec_for_each(segment, &ledger->segments) {
		struct segment *last = &ledger->segments.items[kept ? kept - 1 : 0];

		if (kept && last->step == segment->step && last->from_ns == segment->from_ns &&
		    last->to_ns == segment->to_ns)
			last->leaf = true;
		else
			ledger->segments.items[kept++] = *segment;
	}
	ledger->segments.count = kept;
}

void ledger_init_waterfall(struct ledger *ledger, const struct view *view,
			   const struct request_model *model, uint32_t request)
{
	fill(ledger, view, model, (struct id_list){ &request, 1 }, true);
	vec_sort(&ledger->segments, outermost_first);
	drop_repeats(ledger);
}

void ledger_deinit(struct ledger *ledger)
{
	vec_deinit(&ledger->steps);
	vec_deinit(&ledger->segments);
}
