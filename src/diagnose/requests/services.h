/* For each set of requests: its latencies, and where the mean, the median and the tail went. */
#pragma once

#include "diagnose/requests/labels.h"

/* The state of a thread whose time is of this kind. */
enum thread_state state_of_kind(enum wait_kind kind);

struct request_group {
	struct id_list ids;
	uint64_t count, total_ns, mean_ns; /* of the requests that those stand for */
	uint64_t state_ns[STATE_COUNT];
	bool estimated; /* the states come from the causes, and not from a thread's ledger */
	cause_vec causes;
};

struct service_report {
	struct request_scope scope;
	struct latencies latencies;
	request_ids answered, unfinished; /* fastest first, without long polls */
	uint64_t long_poll_count, long_poll_ns;
	uint64_t stuck;  /* see service_losses_init() */
	uint64_t nested; /* probed calls within another, which are no requests of their own */
	/* All answered; p40 to p60; and p99 and above, whose causes rank by their excess. */
	struct request_group all, median, tail;
	VEC(struct request_group) slowest; /* of one each, unfinished ones too */
	label_times_vec labels;
};

void service_report_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope, size_t slowest_count);
/*
 * Fills only `all`, and counts the requests that are stuck as if they had been answered when they
 * were last seen. With none of those, the causes equal service_report_init()'s.
 */
void service_losses_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope);
void service_report_deinit(struct service_report *report);
