/* A ledger's steps gathered into causes, each with what it adds to a request. */
#pragma once

#include "diagnose/request_blocker.h"
#include "diagnose/requests/ledger.h"
#include "model/source_lines.h"

/* Something that lay behind a cause, or behind another branch. */
struct branch {
	struct chain_link link; /* its share is of the parent's time */
	struct source_place place;
	uint64_t request_ns;
	uint32_t depth; /* 0 right behind the cause */
};

struct cause {
	/* Its chain is the heaviest path through the branches. */
	struct finding finding;
	struct source_place place;
	enum step_type type;
	uint64_t key; /* equal for the same cause in another group of one view */
	uint64_t request_ns;
	uint64_t queued_ns; /* the part of that spent behind other requests that had this cause */
	uint64_t other_ns;  /* request_ns in the median, for the tail; and the other way round */
	VEC(struct branch) branches; /* depth first, the heaviest first */
	VEC(const char *) via;       /* the addresses called on the way to it, outermost first */
	uint32_t peer_pid;           /* of a peer on this host that was not in the target, or 0 */
	struct blocker blocker;      /* of its longest wait */
};

/* What causes_init() needs beside the ledger. */
struct cause_context {
	const struct view *view;
	const struct request_model *model;
	struct map lines;
	struct findings findings; /* owns text; it ranks nothing */
};

typedef VEC(struct cause) cause_vec;

/* The largest first. Their request_ns sum to `mean_ns` exactly. */
void causes_init(cause_vec *causes, struct cause_context *context, const struct ledger *ledger,
		 uint64_t mean_ns);
void causes_deinit(cause_vec *causes);
