/* For waits that their call and resource leave open: what the rest of the capture says of them. */
#pragma once

#include "diagnose/view.h"

/* What the open waits of one stack and kind have in common. Each time is a part of total_ns. */
struct evidence {
	uint32_t example; /* one of the waits */
	uint64_t count, total_ns;
	uint64_t woken_ns;    /* ended by a thread */
	uint64_t input_ns;    /* ended by a thread or by a device, and not by a timer */
	uint64_t repeated_ns; /* began and ended within the window, and was not its thread's life */
	uint64_t stuck_ns;    /* took most of the window, and outlasted it */
	uint64_t in_hand_ns;  /* of a thread that is given its work in another, idle wait */
	uint64_t by_peer_ns;  /* ended by a thread that runs the same code */
	uint64_t answered_ns; /* ended by a thread that the waiter also wakes */
	uint64_t called_ns;   /* for a peer that the thread makes calls to */
	uint64_t paced_ns;    /* of a thread that sleeps for most of its life */
	uint64_t lone_ns;     /* of a thread that does next to nothing else, and holds nobody up */
	/* What the waker did meanwhile. */
	uint64_t waker_idle_ns, waker_blocked_ns, waker_asleep_ns, waker_running_ns;
	uint64_t first_end_ns, last_waker_start_ns;
	bool several_threads;
	bool revisited;   /* a thread that was woken there came back */
	bool waker_waits; /* a thread that ended one also waits there, or for the same thing */
	bool waker_is_a_service; /* it has other threads, or children */
	/* Threads that run one function are stuck: some queue in it, and others are elsewhere. */
	bool in_stuck_pool;
};

typedef bool evidence_filter(const struct view *view, uint32_t event);
typedef enum reason evidence_judge(const struct view *view, const struct evidence *evidence);

/* Has `judge` settle the open waits that `wanted` accepts, each group of them as one. */
void evidence_settle(struct view *view, evidence_filter *wanted, evidence_judge *judge);

/* Equal for the waits of one stack and kind. */
uint64_t wait_place(const struct view *view, uint32_t event);

/* A wait for another thread to hand something over: work, a result, or an item of a pool. */
static inline bool is_handover(const struct event_class *class)
{
	return class->kind == KIND_CONDITION || class->kind == KIND_CHANNEL ||
	       class->kind == KIND_LOCK;
}

static inline bool is_outbound(const struct view *view, uint32_t event)
{
	const struct capture *capture = view->capture;

	return capture->resources.items[capture->events.items[event].resource].flags &
	       RESOURCE_OUTBOUND;
}
