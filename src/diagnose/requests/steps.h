/*
 * The request ledger: every instant of a request has exactly one cause.
 *
 * It is a tree of steps. The root holds all the time of some requests, and the children of a step
 * say what lay behind it: behind a queue, what the server was doing; behind a call, the peer's own
 * request; behind a lock, its holder. So the own_ns of all steps sum to the root's ns.
 */
#pragma once

#include "diagnose/view.h"
#include "model/requests.h"

enum step_type {
	/* These lead to a cause, and keep no time of their own. */
	STEP_ROOT,
	STEP_QUEUE,    /* unread, while the thread that will read it does something else */
	STEP_SHARED,   /* its event loop is busy with other requests */
	STEP_HANDOVER, /* on its way from the thread that read it to a free one */
	STEP_CALL,     /* to a peer whose request is followed */
	/* The first of these on a path is the cause. */
	STEP_THREAD,     /* what a thread or a task was doing */
	STEP_WORKER,     /* no worker of the pool was free */
	STEP_PARKED,     /* in an event loop that had nothing to do, and not for a call */
	STEP_CLIENT,     /* sends or reads slowly */
	STEP_PEER,       /* a call to a peer whose request is not in the capture */
	STEP_TRANSIT,    /* a call or its answer on the way */
	STEP_RETRANSMIT, /* what a call with lost segments took beyond the usual */
	STEP_UNSEEN,     /* a thread that was not traced then, or a task without samples */
};

/* Text is raw, and lives as long as the view. */
struct step {
	/* What makes it differ from other steps. There is no padding, as the bytes are a key. */
	struct step_key {
		const char *resource, *program;
		uint32_t parent;
		uint32_t user_stack, kernel_stack;
		uint8_t type, kind, operation, of_task;
	} key;
	double ns, own_ns; /* summed over the requests; own_ns is what no child explains */
	uint32_t cause;    /* the step on its path that is the cause; 0 above that */
	uint32_t thread;   /* of its heaviest segment, or 0; the event and call likewise */
	uint32_t event, call;
	double heaviest_ns;
	uint8_t depth;
	bool queued; /* the request was waiting behind the work of others */
};

/* A stretch of time in one step. Those of its children lie within it. */
struct segment {
	uint64_t from_ns, to_ns;
	double ns; /* what it adds to the step: its length, times the requests that wait in it */
	uint32_t step;
	uint32_t thread, event; /* either may be 0 */
	bool leaf;              /* nothing lies behind it */
};

struct ledger {
	VEC(struct step) steps; /* 0 is the root, and a parent comes before its children */
	VEC(struct segment) segments;
	double rows; /* of the file, that one of its requests stands for on average */
};
