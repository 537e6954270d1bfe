/* How a service's requests arrive: by their own clock, or each as its client's last one ends. */
#pragma once

#include "model/requests.h"

struct arrivals {
	VEC(double) times_ns; /* in order */
	double span_ns;       /* from the first arrival to the last end, as far as it was read */
	double count;         /* of the requests that the rows stand for */
	bool sampled;         /* too many have no row for the times to show a pattern */
	/* If not 0, the loop is closed: so many clients each wait think_ns after a reply. */
	uint32_t clients;
	double think_ns;
};

void arrivals_init(struct arrivals *arrivals, const struct request_model *model,
		   struct id_list ids);
void arrivals_deinit(struct arrivals *arrivals);

/* The mean wait of these arrivals before one server that takes so long for each. */
double arrivals_wait_ns(const struct arrivals *arrivals, double service_ns);
/* The service time that gives that mean wait. */
double arrivals_service_ns(const struct arrivals *arrivals, double wait_ns);
