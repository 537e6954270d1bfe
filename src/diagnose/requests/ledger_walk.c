#include "diagnose/requests/ledger_walk.h"

enum {
	MAX_DEPTH = 24
};

static uint32_t step_of(struct walk *walk, const struct step_key *key)
{
	uint32_t id = intern_bytes(&walk->keys, key, sizeof(*key));

	if (id == walk->ledger->steps.count) {
		const struct step *parent = &walk->ledger->steps.items[key->parent];
		bool queues = key->type == STEP_QUEUE || key->type == STEP_SHARED ||
			      key->type == STEP_WORKER;
		/* While its loop has nothing to do, no other request is in the way. */
		bool alone = parent->key.type == STEP_SHARED &&
			     (key->type == STEP_PARKED || key->type == STEP_CLIENT || key->of_task);
		bool queued = alone ? walk->ledger->steps.items[parent->key.parent].queued
				    : parent->queued;

		vec_push(&walk->ledger->steps, { .key = *key,
						 .cause = parent->cause
								  ?: key->type >= STEP_THREAD ? id
											      : 0,
						 .depth = parent->depth + 1,
						 .queued = queued || (queues && !parent->cause) });
	}
	return id;
}

static uint32_t book(struct walk *walk, struct debt debt, const struct booking *booking, bool leaf)
{
	struct step_key key = booking->key;
	double ns = debt_ns(debt);

	key.parent = debt.step;
	key.program = capture_thread_process(walk->view->capture, booking->thread)->comm;
	key.resource = key.resource && *key.resource ? key.resource : "";

	uint32_t id = step_of(walk, &key);
	struct step *step = &walk->ledger->steps.items[id];

	step->ns += ns;
	step->own_ns += leaf ? ns : 0;
	if (ns > step->heaviest_ns) {
		step->heaviest_ns = ns;
		step->thread = booking->thread;
		step->event = booking->event;
		step->call = booking->call;
	}
	vec_push(&walk->ledger->segments,
		 { debt.from_ns, debt.to_ns, ns, id, booking->thread, booking->event, leaf });
	return id;
}

void walk_book(struct walk *walk, struct debt debt, const struct booking *booking)
{
	if (debt_ns(debt) > 0)
		book(walk, debt, booking, true);
}

void walk_book_and_pass(struct walk *walk, struct debt debt, const struct booking *booking,
			enum debtor debtor, uint32_t id)
{
	if (!(debt_ns(debt) > 0))
		return;
	debt.step = book(walk, debt, booking, false);
	walk_pass(walk, debt, debtor, id);
}

void walk_pass(struct walk *walk, struct debt debt, enum debtor debtor, uint32_t id)
{
	if (!(debt_ns(debt) > 0))
		return;
	if (!id || walk->last_round || walk->ledger->steps.items[debt.step].depth >= MAX_DEPTH) {
		walk_keep(walk, debt);
		return;
	}
	debt.debtor = debtor;
	debt.id = id;
	vec_push(&walk->debts, debt);
}

void walk_keep(struct walk *walk, struct debt debt)
{
	struct step *step = &walk->ledger->steps.items[debt.step];

	if (!(debt_ns(debt) > 0))
		return;
	if (step->key.type < STEP_THREAD) {
		walk_book(walk, debt,
			  &(struct booking){ .key = { .type = STEP_UNSEEN, .kind = KIND_OTHER },
					     .thread = step->thread });
		return;
	}
	step->own_ns += debt_ns(debt);
	/* It adds nothing to the step, which has a segment for this time already. */
	if (walk->waterfall)
		vec_push(&walk->ledger->segments, { debt.from_ns, debt.to_ns, 0, debt.step,
						    step->thread, step->event, true });
}

struct booking walk_booking_at(const struct walk *walk, enum step_type type, uint32_t flow,
			       uint64_t time_ns)
{
	uint32_t wait = flow_wait_at(&walk->model->flows, flow, time_ns);

	/* Where an event loop sleeps says nothing of one call or client. */
	if (wait && (walk->view->model->events[wait].kind != KIND_NETWORK ||
		     is_event_loop_wait(walk->view->model, wait)))
		wait = 0;

	const struct capture_event *event = &walk->view->capture->events.items[wait];

	return (struct booking){ .key = { .type = type,
					  .kind = KIND_NETWORK,
					  .user_stack = event->user_stack,
					  .kernel_stack = event->kernel_stack },
				 .thread = flow_thread(&walk->model->flows, flow),
				 .event = wait };
}
