/*
 * A thread's time in four states, cut into windows; and the sampler that chooses which waits get
 * a record. Plain functions, which also compile for the host and are tested there.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "base/thread_state.h"

#define LEDGER_INLINE static inline __attribute__((always_inline))

/* The states sum to end_ns - start_ns. */
struct period {
	__u64 start_ns, end_ns;
	__u64 state_ns[STATE_COUNT];
	__u64 switches;
};

struct ledger {
	struct period open; /* ends at the last transition */
	__u32 state;        /* since then */
	bool clipped;       /* that state began before `open` did */
};

LEDGER_INLINE void ledger_begin(struct ledger *ledger, __u64 now_ns)
{
	ledger->open = (struct period){ .start_ns = now_ns, .end_ns = now_ns };
	ledger->clipped = true;
}

/* Counts the time up to now_ns as `state`, and returns how much that is. */
LEDGER_INLINE __u64 ledger_charge(struct ledger *ledger, __u32 state, __u64 now_ns)
{
	/* Two CPUs can read the clock in one order and get here in the other. */
	if (now_ns <= ledger->open.end_ns)
		return 0;

	__u64 elapsed_ns = now_ns - ledger->open.end_ns;

	ledger->open.state_ns[state % STATE_COUNT] += elapsed_ns;
	ledger->open.end_ns = now_ns;
	return elapsed_ns;
}

/*
 * Nobody visits the threads when a window starts or ends: each catches up at its next transition.
 * This forgets what lies before the start.
 */
LEDGER_INLINE void ledger_skip_to(struct ledger *ledger, __u64 start_ns)
{
	if (ledger->open.start_ns < start_ns)
		ledger_begin(ledger,
			     ledger->open.end_ns > start_ns ? ledger->open.end_ns : start_ns);
}

/* Ends the open period at cut_ns and begins the next. Returns the length of the state cut through.
 */
LEDGER_INLINE __u64 ledger_cut(struct ledger *ledger, __u64 cut_ns, struct period *closed)
{
	__u64 elapsed_ns = ledger_charge(ledger, ledger->state, cut_ns);

	*closed = ledger->open;
	ledger_begin(ledger, closed->end_ns);
	return elapsed_ns;
}

LEDGER_INLINE bool period_adds_up(const struct period *period)
{
	__u64 sum_ns = 0;

	for (int state = 0; state < STATE_COUNT; state++)
		sum_ns += period->state_ns[state];
	return sum_ns == period->end_ns - period->start_ns;
}

/* The threshold and the stretch are base_ns << shift, so that one store can change either. */
#define SAMPLER_MAX_SHIFT 16

/*
 * Lay a thread's short waits end to end, and mark one random point in each stretch of length S. A
 * wait of length d then holds d/S points on average, each worth S, and the total is off by less
 * than S however many waits there are. Lengths are kept as shares of S, which may change.
 */
struct sampler {
	__u64 to_point;    /* what is left before the next point */
	__u64 after_point; /* and from there to the end of its stretch */
};

/* Moves on to the point of the next stretch. `random` is uniform over 32 bits. */
LEDGER_INLINE void sampler_draw(struct sampler *sampler, __u64 base_ns, __u32 random)
{
	__u64 stretch = base_ns << SAMPLER_MAX_SHIFT;
	__u64 offset = base_ns * (random >> (32 - SAMPLER_MAX_SHIFT));

	sampler->to_point += sampler->after_point + offset;
	sampler->after_point = stretch - offset;
}

/* The usual case of sampler_weigh(). If the wait gets no record, takes it and returns true. */
LEDGER_INLINE bool sampler_skip(struct sampler *sampler, __u64 wait_ns, __u64 base_ns,
				__u32 threshold_shift, __u32 stretch_shift)
{
	__u32 shift = stretch_shift > threshold_shift ? stretch_shift : threshold_shift;
	__u64 length = wait_ns << (SAMPLER_MAX_SHIFT - shift);

	if (wait_ns >= base_ns << threshold_shift || length > sampler->to_point)
		return false;
	sampler->to_point -= length;
	return true;
}

/* The weight to record a wait with, or 0 to leave it out. `random` is called only for a record. */
LEDGER_INLINE __u64 sampler_weigh(struct sampler *sampler, __u64 wait_ns, __u64 base_ns,
				  __u32 threshold_shift, __u32 stretch_shift, __u32 (*random)(void))
{
	__u32 shift = stretch_shift > threshold_shift ? stretch_shift : threshold_shift;
	__u64 length = wait_ns << (SAMPLER_MAX_SHIFT - shift);
	__u64 weight_ns = 0;

	if (wait_ns >= base_ns << threshold_shift)
		return wait_ns;
	/* Shorter than a stretch, the wait touches two at most. */
	for (int i = 0; i < 2 && length > sampler->to_point; i++) {
		sampler_draw(sampler, base_ns, random());
		weight_ns += base_ns << shift;
	}
	sampler->to_point -= length;
	return weight_ns;
}
