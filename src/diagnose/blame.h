/* One step of a chain, at one instant: who held a wait up then, and what that thread was doing. */
#pragma once

#include "diagnose/view.h"

enum blame_type {
	BLAME_EVENT,     /* `thread` was in `event` */
	BLAME_UNSAMPLED, /* `thread` was running or in a short wait, and no sample says which */
	BLAME_UNTRACED,  /* `thread` had no ledger then */
	BLAME_TIMER,
	BLAME_INTERRUPT,
	BLAME_KERNEL_THREAD,
	BLAME_OUTSIDER, /* a thread that the capture cannot name */
	BLAME_NOBODY,   /* the wait had not ended, and no holder is known */
};

struct blame {
	enum blame_type type;
	uint32_t thread, event;
	uint32_t ended;   /* the wait whose waker this is */
	uint64_t time_ns; /* within `event` */
	/* If the event is a sample from near the instant: the part of the time that samples fill.
	 */
	double density;
};

struct blame blame_at(const struct view *view, uint32_t wait, uint64_t time_ns);
/* The last of the waits that go on from this one after time-outs, if a thread ends it. */
uint32_t blame_last_wait(const struct view *view, uint32_t wait);
/* Whether two waits are for the same thing. */
bool blame_same_queue(const struct view *view, uint32_t one, uint32_t other);
