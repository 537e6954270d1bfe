/* The distribution of a set of requests' latencies. */
#pragma once

#include "model/requests.h"

static const struct percentile {
	const char *name, *key;
	unsigned int permille;
} request_percentiles[] = {
	{ "p50", "p50_ns", 500 },    { "p90", "p90_ns", 900 },  { "p99", "p99_ns", 990 },
	{ "p99.9", "p999_ns", 999 }, { "max", "max_ns", 1000 },
};

/* So many requests took `ns` each; or on average, if they are a bucket of the kernel's. */
struct latency_point {
	uint64_t ns;
	double count;
};

/* Which requests belong together. */
struct request_scope {
	bool probed;      /* those of --request, and no others */
	uint32_t service; /* if 0: those of all services that came from outside the target */
};

struct outcome_total {
	uint64_t count, total_ns, connections;
};

struct latencies {
	VEC(struct latency_point) points; /* of answered requests, fastest first */
	uint64_t count, mean_ns, queued_ns;
	struct outcome_total outcomes[OUTCOME_COUNT];
};

/* Ids that the caller has chosen for one scope. */
struct latency_source {
	struct id_list buckets;  /* of the capture */
	struct id_list requests; /* of the model, with any outcome */
	const bool *left_out;    /* by request */
};

/* Without buckets, it uses the sampled requests. */
void latencies_init(struct latencies *latencies, const struct request_model *model,
		    const struct latency_source *source);
void latencies_deinit(struct latencies *latencies);

/*
 * The latency of the first request past that share, or 0 if there is none. So if one request in a
 * hundred stalls, p99 is that of a stalled one.
 */
uint64_t latencies_percentile(const struct latencies *latencies, unsigned int permille);

struct latency_range {
	uint64_t from_ns, to_ns, count; /* to_ns is not in it */
};

/* Steps through the ranges of a histogram that are not empty. Start with `*position` at 0. */
bool latencies_next_range(const struct latencies *latencies, unsigned int steps_per_doubling,
			  size_t *position, struct latency_range *out);
