/* The agent's own cost and losses. Any thread may count, and any may read. */
#pragma once

#include <stdatomic.h>

#include "agent/common/options.h"

enum push_outcome {
	PUSH_SENT,
	PUSH_REJECTED,  /* with a status that no retry would change */
	PUSH_FAILED,    /* at every attempt */
	PUSH_DISCARDED, /* the queue was full, the profile too old, or the agent stopping */
	PUSH_OUTCOME_COUNT,
};

struct push_metrics {
	_Atomic uint64_t profiles[PUSH_OUTCOME_COUNT], retries, queued_bytes;
};

struct self_metrics {
	uint64_t start_unix_ns;
	_Atomic uint64_t analyzed_ns; /* CLOCK_MONOTONIC: the last interval's end, or the start */

	_Atomic uint64_t recorded_ns, events, threshold_ns;
	_Atomic uint64_t lost_events, lost_ns, lost_windows;
	_Atomic uint64_t services, overflowed_services;
	_Atomic uint64_t flight_bytes, flight_ns, flight_spikes, flight_failures, flight_evictions;
	_Atomic uint64_t evicted_connections;
	struct push_metrics push[SERVER_COUNT];
};

extern const char *const push_server_names[SERVER_COUNT];

/* In Prometheus's text format. */
void self_metrics_write(const struct self_metrics *self_metrics,
			const struct agent_options *options, FILE *out);

/* Warns of the first failure after a success, so that one fault is one line. Frees `error`. */
void warn_once(bool *failing, struct error *error);
