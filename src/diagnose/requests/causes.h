/* A ledger's steps gathered into causes, each with what it adds to a request. */
#pragma once

#include "base/units.h"
#include "diagnose/request_blocker.h"
#include "diagnose/requests/branches.h"
#include "model/source_lines.h"

struct cause {
	struct finding finding;
	struct source_place place;
	enum step_type type;
	uint64_t key; /* equal for the same cause in another group of one view */
	uint64_t request_ns;
	uint64_t queued_ns; /* the part of that spent behind other requests that had this cause */
	uint64_t other_ns;  /* request_ns in the median, for the tail; and the other way round */
	uint64_t stall_ns; /* what it adds to the few requests that stall, if that makes it major */
	VEC(uint32_t) events;
	VEC(const char *) via;  /* the addresses called on the way to it, outermost first */
	uint32_t peer_pid;      /* of a peer on this host that was not in the target, or 0 */
	struct blocker blocker; /* of its longest wait */
};

typedef VEC(struct cause) cause_vec;

/* The major ones first, and then the largest. Their request_ns sum to `mean_ns` exactly. */
void causes_init(cause_vec *causes, struct cause_context *context, const struct ledger *ledger,
		 uint64_t mean_ns);
void causes_deinit(cause_vec *causes);

/*
 * A cause that adds little to the mean is still major if it makes some requests stall. `stalled`
 * are the causes of those, which are `share` of all.
 */
void causes_weigh_stalls(cause_vec *causes, uint64_t mean_ns, const cause_vec *stalled,
			 double share);

/* A request stalls if it takes this long, and many times the median. */
#define STALL_NS (10 * NS_PER_MS)
#define LONG_STALL_NS (40 * NS_PER_MS)
