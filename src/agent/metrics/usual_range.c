#include "agent/metrics/usual_range.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"

/* On any host a few requests meet a wait for a CPU. */
#define MIN_RISE_NS (10 * NS_PER_MS)
/* What has lasted so long is how the service is now. */
#define NEW_NORMAL_NS (3600 * NS_PER_S)

enum {
	MIN_HISTORY = 12,
	MIN_REQUESTS = 20, /* for an interval to say what is usual */
	MIN_SLOW_REQUESTS = 5,
	FACTOR = 3,
	MAX_FACTOR = 30,
	CALM_INTERVALS = 4, /* in a row, which end an incident */
	/* The first slow interval may hold too little of the trouble for a comparison to tell. */
	FOLLOWING_INTERVALS = 2,
	/* A port has so many spikes in hand, and earns another in so many intervals. */
	MAX_BURST = 4,
	INTERVALS_PER_SPIKE = 90,
};

DEFINE_ORDER(fastest_first, struct past_interval, p99_ns)

/* The more p99 varies by itself, the further it must go: by the cube of its usual swing. */
static void set_limit(struct usual_range *range)
{
	struct past_interval sorted[USUAL_HISTORY];

	memcpy(sorted, range->past, sizeof(sorted));
	qsort(sorted, range->count, sizeof(*sorted), fastest_first);
	range->median_ns = sorted[range->count / 2].p99_ns;

	size_t high = range->count * 9 / 10;
	double high_ns = (double)sorted[high].p99_ns;
	double swing = high_ns / (double)MAX(range->median_ns, 1);

	range->limit_ns = (uint64_t)fmin(
		fmax(fmin(FACTOR * swing * swing, MAX_FACTOR) * high_ns, high_ns + MIN_RISE_NS),
		0x1p62);
}

static void remember(struct usual_range *range, struct past_interval interval)
{
	if (range->count == USUAL_HISTORY)
		memmove(range->past, range->past + 1, --range->count * sizeof(*range->past));
	range->past[range->count++] = interval;
}

static double count_above(const struct latencies *latencies, uint64_t ns)
{
	double count = 0;

	vec_for_each(point, &latencies->points)
		count += point->ns > ns ? point->count : 0;
	return count;
}

/* The trouble may have begun in the last interval before the slow requests, so that is passed over.
 */
static uint64_t find_usual(const struct usual_range *range, uint64_t before_unix_ns)
{
	size_t earlier = 0;

	while (earlier < range->count && range->past[earlier].start_unix_ns <= before_unix_ns)
		earlier++;
	for (size_t i = MAX(earlier, 3) - 2; i--;)
		if (range->past[i].p99_ns <= range->median_ns + range->median_ns / 4)
			return range->past[i].start_unix_ns;
	return range->past[0].start_unix_ns;
}

static bool report(struct usual_range *range, struct spike *spike)
{
	uint64_t now_ns = spike->start_unix_ns;

	if (range->reported.p99_ns && range->reported_age <= FOLLOWING_INTERVALS) {
		range->reported.p99_ns = MAX(range->reported.p99_ns, spike->p99_ns);
		*spike = range->reported;
		spike->last_unix_ns = now_ns;
		return true;
	}
	if (spike->p99_ns / FACTOR < range->reported.p99_ns ||
	    range->debt > (MAX_BURST - 1) * INTERVALS_PER_SPIKE)
		return false;
	spike->last_unix_ns = now_ns;
	spike->usual_p99_ns = range->median_ns;
	spike->usual_unix_ns = find_usual(range, MIN(spike->from_unix_ns, range->left_unix_ns));
	range->debt += INTERVALS_PER_SPIKE;
	range->reported = *spike;
	range->reported_age = 0;
	return true;
}

bool usual_range_add(struct usual_range *range, const struct latencies *latencies,
		     struct spike *spike)
{
	const struct past_interval now = { latencies_percentile(latencies, 990),
					   spike->start_unix_ns };

	range->reported_age++;
	range->debt -= range->debt > 0;
	if (range->left_unix_ns && now.start_unix_ns > range->left_unix_ns + NEW_NORMAL_NS)
		*range = (struct usual_range){};
	spike->p99_ns = now.p99_ns;
	if (range->limit_ns && now.p99_ns > range->limit_ns &&
	    count_above(latencies, range->limit_ns) >= MIN_SLOW_REQUESTS) {
		/* So spikes that come all the time widen the range, and one long incident does not.
		 */
		if (!range->left_unix_ns) {
			remember(range, now);
			range->left_unix_ns = now.start_unix_ns;
		}
		range->calm = 0;
		return report(range, spike);
	}
	if (latencies->count < MIN_REQUESTS ||
	    (range->left_unix_ns && now.p99_ns > range->limit_ns))
		return false;
	if (range->left_unix_ns && ++range->calm < CALM_INTERVALS)
		return false;
	range->left_unix_ns = range->reported.p99_ns = 0;
	remember(range, now);
	if (range->count >= MIN_HISTORY)
		set_limit(range);
	return false;
}
