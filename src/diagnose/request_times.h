/* The latencies of a view's requests. */
#pragma once

#include "base/buckets.h"
#include "diagnose/view.h"

struct request_times {
	const struct capture *capture;
	VEC(uint32_t) whole;   /* ids, fastest first */
	VEC(uint32_t) clipped; /* likewise: those cut by an end of the recording or of a thread */
	uint64_t nested;       /* calls within another, which are no requests of their own */
};

static const struct percentile {
	const char *name, *key;
	unsigned int permille;
} request_percentiles[] = {
	{ "p50", "p50_ns", 500 },    { "p90", "p90_ns", 900 },  { "p99", "p99_ns", 990 },
	{ "p99.9", "p999_ns", 999 }, { "max", "max_ns", 1000 },
};

/* Takes those that began within the view's range, on threads that it shows. */
void request_times_init(struct request_times *times, const struct view *view);
void request_times_deinit(struct request_times *times);

static inline const struct capture_request *request_row(const struct capture *capture, uint32_t id)
{
	return &capture->requests.items[id];
}

static inline struct id_list request_times_all(const struct request_times *times)
{
	return (struct id_list){ times->whole.items, times->whole.count };
}

/*
 * The latency of the first request past that share of `sorted`, or 0 if it is empty. So if one
 * request in a hundred stalls, p99 is that of a stalled one.
 */
uint64_t request_percentile(const struct capture *capture, struct id_list sorted,
			    unsigned int permille);

struct latency_bucket {
	uint64_t from_ns, to_ns, count; /* to_ns is not in it */
};

/* Steps through the buckets that are not empty. Start with `*position` at 0. */
bool request_next_bucket(const struct request_times *times, unsigned int steps_per_doubling,
			 size_t *position, struct latency_bucket *out);

/* With its literals, if they were kept. Raw text. */
const char *request_text(const struct capture *capture, uint32_t id);
