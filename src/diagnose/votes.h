/* The instants that a chain asks about, and how much of a finding's time each answer speaks for. */
#pragma once

#include "base/buckets.h"
#include "diagnose/blame.h"

enum {
	FEW_SAMPLES = 3
};

struct vote {
	struct blame blame; /* before the step: only the wait, as `event`, and the instant */
	double ns;          /* of the finding's time */
	uint64_t choice;
};

typedef VEC(struct vote) vote_vec;

/* Adds votes at instants that are spread evenly over the time of the waits. */
void votes_spread(vote_vec *votes, const struct view *view, struct id_list events,
		  uint64_t total_ns);
/* Takes each vote one step, to what held its wait up then. Samples add votes and move weight. */
void votes_cast(vote_vec *votes, const struct view *view);
