/* The running totals of the requests on one port of a service. */
#pragma once

#include "agent/common/exposition.h"
#include "agent/interval/interval.h"
#include "agent/metrics/usual_range.h"

/* The value of the label for all of a service's ports that found no room. */
#define OTHER_PORTS "other"

extern const bucket_bounds request_bounds;

struct cause_times {
	double ns[KIND_COUNT];
};

struct port {
	char *name; /* its number, or a unix socket's path: valid UTF-8 on one line */
	uint64_t seen_ns;
	struct distribution durations;
	struct cause_times causes; /* they sum to durations.sum_ns */
	double unanswered, spikes;
	struct usual_range usual;

	/* Of requests that are not counted yet: those under way, and those whose reply may go on.
	 */
	struct cause_times open, provisional;
	VEC(uint64_t) provisional_polls; /* the durations of the long polls among the latter */
	struct map open_polls;           /* the keys of those among the former */
	uint64_t provisional_from_ns, provisional_max_ns; /* Unix time; the longest duration */
};

/* The label's value for an address, for the caller to free. */
char *port_name(const struct capture_service *address);
struct port *port_create(const char *name);
void port_destroy(struct port *port);

/*
 * Call it once for every interval, with the ids of the port's addresses in that, which may be none.
 * Returns whether it was a spike, and then fills in the times of `spike`.
 */
bool port_add(struct port *port, const struct interval *interval, struct id_list addresses,
	      struct spike *spike);
