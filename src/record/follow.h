/* Follows wakers outside the target, so that a chain of waits can go on through them. */
#pragma once

#include "base/map.h"
#include "trace/tracer.h"

/* Zero-initialise it. */
struct follower {
	struct map depths;         /* key -> how many wake-ups it is away from a target */
	VEC(uint64_t) unconfirmed; /* the keys that the next snapshot should take on */
	bool reached_limit;
};

/* Considers the thread that ended a recorded wait. */
void follower_consider(struct follower *follower, struct tracer *tracer,
		       const struct identity *waker, const struct identity *woken);
/* After a snapshot that met these keys: drops the unconfirmed ones that had exited before it. */
void follower_settle(struct follower *follower, struct tracer *tracer, const struct map *met);
void follower_forget(struct follower *follower, struct tracer *tracer, uint64_t key);
void follower_deinit(struct follower *follower);
