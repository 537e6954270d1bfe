/* Keeps a rate of recorded waits within a budget, by choosing how often a length doubles. */
#pragma once

#include <stdint.h>

struct governor {
	uint64_t max_rate; /* waits a second */
	uint32_t max_shift;
	uint64_t waits; /* the caller counts them here */
	uint64_t debt;  /* waits beyond the budget that later calm has not made up for */
};

/* The shift to go on with. A burst of up to one second's budget changes nothing. */
uint32_t governor_steer(struct governor *governor, uint64_t elapsed_ns, uint32_t shift);
