/* Two captures' requests, compared for the whole target and for each listening socket. */
#pragma once

#include "diff/causes.h"

enum {
	DIFF_P99 = 2 /* its place in request_percentiles */
};

struct diff_service {
	struct request_side sides[SIDE_COUNT];
	bool timed[SIDE_COUNT]; /* the side would have seen such requests, though none may have come
				 */
	bool probed;
	bool differ; /* the sides probed different functions */
	struct noise_model noise;
	struct comparison mean, percentiles[ARRAY_SIZE(request_percentiles)];
	diff_causes causes; /* those that changed first, by the size of the change */
};

typedef VEC(struct diff_service) diff_services;

struct comparing {
	const struct diff_side *sides;
	const struct same_builds *builds;
	const struct noise_model *noise; /* of thread time */
	double floor_ns;                 /* for all of a service's requests together */
};

/* Those of --request if either side has them, and else all from outside the target. */
void diff_requests_init(struct diff_service *service, const struct comparing *comparing);
/* In the order of AFTER's report, and then those that only BEFORE has. */
diff_services diff_services_create(const struct comparing *comparing);
void diff_service_deinit(struct diff_service *service);

static inline uint64_t diff_service_count(const struct diff_service *service, enum side side)
{
	return service->sides[side].report.latencies.count;
}

/* NULL if the side has none, or if these are not one socket's requests. */
const struct capture_service *diff_service_socket(const struct diff_service *service,
						  enum side side);
/* Whether both sides have enough of the same requests for a verdict. */
bool diff_service_is_judged(const struct diff_service *service);
