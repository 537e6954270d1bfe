/* Chooses a capture's waits as BCC's -m, -M and --state do. */
#pragma once

#include "capture/capture.h"

struct stay_filter {
	uint64_t min_ns, max_ns; /* a max of 0 is none */
	uint64_t state_mask;     /* if `by_state`; 0 chooses threads that were preempted */
	bool by_state;
	/*
	 * A stay lasts from leaving a CPU to getting one again, so it may be a wait and then some
	 * queueing, which the capture holds apart. Without this, only the wait counts.
	 */
	bool with_queueing;
};

typedef VEC(const struct capture_event *) event_list;

/* The events of each stay that the filter lets through. */
event_list stays_select(const struct capture *capture, const struct stay_filter *filter);
/*
 * The sampling threshold that the filter needs, or 0 if any will do. The parts of a stay are
 * sampled apart, so its length is known only to within the threshold.
 */
uint64_t stays_threshold_ns(const struct stay_filter *filter);
