/* The latencies of requests by what they were. */
#pragma once

#include "diagnose/requests/traffic.h"

/* The whole requests of one function, route, or query without its literals. */
struct label_times {
	const char *text;
	uint64_t count, total_ns, p50_ns, p99_ns, max_ns;
};

typedef VEC(struct label_times) label_times_vec;

/* `ids` are the scope's requests. The label with the most time comes first. */
label_times_vec labels_sum(const struct traffic *traffic, struct request_scope scope,
			   struct id_list ids);
