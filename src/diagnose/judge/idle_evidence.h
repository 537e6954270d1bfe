/* For waits that their call and resource leave open: what the rest of the capture says of them. */
#pragma once

#include "diagnose/view.h"

/* What the open waits of one stack and kind have in common. Each time is a part of total_ns. */
struct evidence {
	uint32_t example; /* one of the waits */
	uint64_t total_ns;
	uint64_t woken_ns;    /* ended by a thread */
	uint64_t repeated_ns; /* began and ended within the window, and was not its thread's life */
	uint64_t nested_ns;   /* of a thread that has its place of rest elsewhere, further out */
	uint64_t outermost_ns; /* of a thread whose other waits, and it has some, lie further in */
	uint64_t serving_ns;   /* in a thread's outermost function, which answers from further in */
	uint64_t by_peer_ns;   /* ended by a thread that runs the same code */
	uint64_t answered_ns;  /* ended by a thread that the waiter also wakes */
	uint64_t lone_ns;      /* of a thread that does next to nothing else, and holds nobody up */
	uint64_t waker_idle_ns, waker_stuck_ns, waker_running_ns; /* what the waker did meanwhile */
	uint64_t waker_pacing_ns; /* of waker_stuck_ns: asleep in its outermost function */
	uint64_t first_end_ns, last_waker_start_ns;
	uint64_t busy_child_ns; /* never ended, and is for a child that is no service and never
				   rests */
	bool several_threads;
	bool revisited;   /* a thread that was woken there came back */
	bool waker_waits; /* a thread that ended one also waits there, or for the same thing */
	bool waker_is_a_service; /* it has other threads, or children */
};

typedef bool evidence_filter(const struct view *view, uint32_t event);
typedef enum reason evidence_judge(const struct view *view, const struct evidence *evidence);

/* Has `judge` settle the open waits that `wanted` accepts (NULL: all), each group of them as one.
 */
void evidence_settle(struct view *view, evidence_filter *wanted, evidence_judge *judge);
