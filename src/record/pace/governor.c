#include "record/pace/governor.h"

#include <sys/param.h>

#include "base/units.h"

uint32_t governor_steer(struct governor *governor, uint64_t elapsed_ns, uint32_t shift)
{
	uint64_t allowed = MAX(governor->max_rate * (elapsed_ns / NS_PER_MS) / 1000, 1);
	uint64_t waits = governor->waits;

	governor->waits = 0;
	governor->debt = governor->debt + waits > allowed ? governor->debt + waits - allowed : 0;
	if (governor->debt > governor->max_rate) {
		governor->debt = governor->max_rate;
		for (; waits > allowed && shift < governor->max_shift; waits /= 2)
			shift++;
		return shift;
	}
	/* Halving the length at most doubles the rate, so this cannot swing back at once. */
	return shift && waits < allowed / 4 + 1 ? shift - 1 : shift;
}
