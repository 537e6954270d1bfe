/*
 * What the files that fill a ledger share. A debt is time of a step that a request, a call, a flow
 * or a lock has yet to account for. Paying one books segments, and makes debts for the next round.
 */
#pragma once

#include "diagnose/requests/steps.h"

enum debtor {
	DEBTOR_REQUEST,
	DEBTOR_CALL,
	DEBTOR_POOL, /* the calls that had a connection before this one */
	DEBTOR_FLOW,
	DEBTOR_UPLOAD,  /* a flow that has nothing to do until the client sends more */
	DEBTOR_LOCK,    /* a resource */
	DEBTOR_WORKERS, /* those of a service */
};

struct debt {
	uint64_t from_ns, to_ns;
	double count; /* of the requests that wait throughout */
	uint32_t step, id;
	uint8_t debtor;
};

/* A sample that speaks for the time between a flow's recorded waits; event 0 is that time. */
struct sample_share {
	struct debt debt;
	double ns;
	uint32_t event;
};

/* Where a task was parked, in a process whose requests are not known by their tasks. */
struct task_wait {
	uint64_t from_ns, to_ns;
	uint32_t process, event;
	uint8_t doubt; /* that it is a handler's: 0, 1 or 2 */
};

struct walk {
	struct ledger *ledger;
	const struct request_model *model;
	const struct view *view;
	struct intern keys;
	VEC(struct debt) debts; /* for the next round */
	VEC(struct sample_share) shares;
	VEC(struct task_wait) task_waits; /* by process, then by time */
	struct map peer_waits;
	struct map faults; /* a user stack: a wait in a page fault there */
	bool waterfall;
	bool last_round; /* no new debt will be paid */
};

static inline struct debt debt_within(struct debt debt, uint64_t from_ns, uint64_t to_ns)
{
	debt.from_ns = from_ns > debt.from_ns ? from_ns : debt.from_ns;
	debt.to_ns = to_ns < debt.to_ns ? to_ns : debt.to_ns;
	return debt;
}

static inline double debt_ns(struct debt debt)
{
	return debt.from_ns < debt.to_ns ? debt.count * (double)(debt.to_ns - debt.from_ns) : 0;
}

/* Who and what a segment is about. */
struct booking {
	struct step_key key; /* its parent and program are filled in */
	uint32_t thread, event, call;
};

/* The time ends in a child of the debt's step. */
void walk_book(struct walk *walk, struct debt debt, const struct booking *booking);
/* The time goes to a child of the debt's step, and the debtor must say what lay behind it. */
void walk_book_and_pass(struct walk *walk, struct debt debt, const struct booking *booking,
			enum debtor debtor, uint32_t id);
/* Another must account for the same step. */
void walk_pass(struct walk *walk, struct debt debt, enum debtor debtor, uint32_t id);
/* The time stays with the debt's step. */
void walk_keep(struct walk *walk, struct debt debt);
/* A step of that type, with the stacks of the wait that the flow was in at the instant. */
struct booking walk_booking_at(const struct walk *walk, enum step_type type, uint32_t flow,
			       uint64_t time_ns);
