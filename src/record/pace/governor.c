#include "record/pace/governor.h"

#include <sys/param.h>

#include "base/units.h"

/* A small budget is judged over a longer time, since fewer records than this tell nothing. */
#define LEAST_ALLOWED 4.0
#define LEAST_BURST 16.0

uint32_t governor_steer(struct governor *governor, uint64_t elapsed_ns, uint32_t shift)
{
	double allowed = governor->allowed += governor->max_rate * (double)elapsed_ns / NS_PER_S;
	double records = governor->records;
	double debt = MAX(governor->debt + records - allowed, 0);
	double burst = MAX(governor->max_rate, LEAST_BURST);

	if (allowed < LEAST_ALLOWED && debt <= burst)
		return shift;
	governor->records = 0;
	governor->allowed = 0;
	governor->debt = MIN(debt, burst);
	if (debt > burst) {
		for (; records > allowed && shift < governor->max_shift; shift++)
			records /= 2;
		return shift;
	}
	/* Halving the length at most doubles the rate, so this cannot swing back at once. */
	return shift && records <= allowed / 4 ? shift - 1 : shift;
}
