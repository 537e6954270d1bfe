/* Keeps a rate of records within a budget, by choosing how often a length doubles. */
#pragma once

#include <stdint.h>

struct governor {
	double max_rate; /* records a second */
	uint32_t max_shift;
	double records; /* the caller counts them here */
	double allowed; /* for the time that `records` has been counted over */
	double debt;    /* records beyond the budget that later calm has not made up for */
};

/* The shift to go on with. A burst of up to one second's budget changes nothing. */
uint32_t governor_steer(struct governor *governor, uint64_t elapsed_ns, uint32_t shift);
