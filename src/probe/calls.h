/*
 * Makes calls and queries of hits. A return belongs to the entry that had its stack pointer and its
 * return address, so recursion is told apart, and a call that an exception or a longjmp() left is
 * counted and never timed.
 */
#pragma once

#include "probe/plan.h"

struct call {
	struct hit start;
	const char *name; /* of the function or USDT probe; NULL for a query */
	char *query;      /* NULL if it is not known */
	bool query_cut;
	bool only_prepares; /* the query was parsed, and not run */
	uint32_t depth;     /* how many timed calls it lies within */
	uint64_t seen_ns;   /* when it was last found on its stack; or 0 */
	bool gone;          /* the last look at its stack did not find it */
	bool settled;       /* a hit after the end has shown whether it was open then */
};

/* All is valid only during the call. `end` is NULL for a call that has not ended. */
typedef void call_handler(void *context, const struct call *call, const struct hit *end);

/* Zero-initialise all but the first three. */
struct calls {
	struct attach_log *log;
	call_handler *handler;
	void *context;
	struct map flows; /* a thread or task -> its open calls */
	struct flow_state *spare;
	VEC(const char *) names; /* a copy of the attach log's */
	uint32_t lost;           /* hits, as of the last one */
	uint64_t hits, return_hits, total_ns;
	uint64_t abandoned; /* calls whose end was not seen */
	bool has_tasks;
};

void calls_take(struct calls *calls, const struct hit *hit);
/* Takes a hit from after the end, which tells only whether a call was still open at the end. */
void calls_take_late(struct calls *calls, const struct hit *hit);
/* Whether a call that began on the thread may be open. */
bool calls_may_be_open(const struct calls *calls, uint64_t thread_key);
/* Looks for the open calls on the target's stacks. */
void calls_look_for_open(struct calls *calls, uint64_t now_ns);
/* Hands over the calls that are still open, and abandons those that were found gone. */
void calls_visit_open(struct calls *calls);
void calls_deinit(struct calls *calls);
