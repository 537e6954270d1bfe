/* Chooses a capture's waits as BCC's -m, -M and --state do. */
#pragma once

#include "capture/capture.h"

struct interval_filter {
	uint64_t min_ns, max_ns; /* a max of 0 is none */
	uint64_t state_mask;     /* if `by_state`; 0 chooses threads that were preempted */
	bool by_state;
	/*
	 * An interval lasts from leaving a CPU to getting one again, so it may be a wait and then
	 * some queueing, which the capture holds apart. Without this, only the wait counts.
	 */
	bool with_queueing;
};

typedef VEC(const struct capture_event *) event_list;

/* The events of each interval that the filter lets through. */
event_list intervals_select(const struct capture *capture, const struct interval_filter *filter);
/*
 * The sampling threshold that the filter needs, or 0 if any will do. The parts of an interval are
 * sampled apart, so its length is known only to within the threshold.
 */
uint64_t intervals_threshold_ns(const struct interval_filter *filter);
