/*
 * A percentile's range is found by rank, so it needs no model of the latencies. Requests that one
 * stall held up lie in one slice of the window, and so count as little more than one.
 */
#include "diff/percentiles.h"

#include <math.h>
#include <sys/param.h>

/* What other programs may add to the drift of a request's time on a run queue. */
#define NEIGHBOUR_DRIFT 0.25

/* The requests from one rank up, by slice. A sampled one counts for all that it stands for. */
struct tail {
	const struct request_side *side;
	double slow[SLICE_COUNT];
	double slow_squares, all_squares; /* of what each stands for */
	size_t rank;
};

static const struct request *request_at(const struct request_side *side, size_t rank)
{
	return &side->traffic->model->requests.items[side->report.answered.items[rank]];
}

/* Takes one more request into the tail, or one out. Returns how many it stands for. */
static double tail_move(struct tail *tail, bool upwards)
{
	const struct request *request =
		request_at(tail->side, upwards ? tail->rank++ : --tail->rank);
	double count = upwards ? -request->count : request->count;

	tail->slow[slice_at(tail->side->traffic->view, request->start_ns)] += count;
	tail->slow_squares += count * request->count;
	return request->count;
}

static struct tail tail_from(const struct request_side *side, unsigned int permille)
{
	struct tail tail = { side, .rank = side->report.answered.count };
	double wanted = slices_sum(side->counts) * (1000 - permille) / 1000, taken = 0;

	for (size_t rank = 0; rank < tail.rank; rank++)
		tail.all_squares += pow(request_at(side, rank)->count, 2);
	do
		taken += tail_move(&tail, false);
	while (tail.rank && taken < wanted);
	return tail;
}

/* The standard error of the tail's size. */
static double tail_error(const struct tail *tail)
{
	double share = slices_sum(tail->slow) / slices_sum(tail->side->counts);
	double independent = pow(1 - share, 2) * tail->slow_squares +
			     pow(share, 2) * (tail->all_squares - tail->slow_squares);
	double residuals[SLICE_COUNT];

	for (size_t i = 0; i < SLICE_COUNT; i++)
		residuals[i] = tail->slow[i] - share * tail->side->counts[i];
	return sqrt(fmax(slices_variance(residuals), independent));
}

/* Steps down or up from the tail's rank to the first that is so many standard errors away. */
static double bounding_ns(struct tail tail, double errors, bool upwards)
{
	size_t end = upwards ? tail.side->report.answered.count - 1 : 0;
	double moved = 0;

	while (tail.rank != end && moved <= errors * tail_error(&tail))
		moved += tail_move(&tail, upwards);
	return (double)request_duration_ns(request_at(tail.side, tail.rank));
}

/* What another run may add to or take from these requests, as a share. */
static double drift_share(const struct request_group *group)
{
	double drift_ns = NEIGHBOUR_DRIFT * (double)group->state_ns[STATE_RUNNABLE];

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		drift_ns += state_drift(state) * (double)group->state_ns[state];
	return drift_ns / (double)MAX(group->total_ns, 1);
}

struct range {
	double below_ns, above_ns; /* how far from the percentile it reaches */
	double drift_ns;
};

static struct range measure(const struct request_side *side, unsigned int permille, double errors,
			    double ns)
{
	struct tail tail = tail_from(side, permille);
	double median = drift_share(&side->report.median), slow = drift_share(&side->report.tail);

	return (struct range){
		.below_ns = fmax(ns - bounding_ns(tail, errors, false), 0),
		.above_ns = fmax(bounding_ns(tail, errors, true) - ns, 0),
		.drift_ns = ns * (permille <= 500   ? median
				  : permille >= 990 ? slow
						    : fmax(median, slow)),
	};
}

struct comparison diff_compare_percentile(const struct request_side sides[SIDE_COUNT],
					  const struct noise_model *noise, unsigned int permille)
{
	double errors = noise_errors(noise, SLICE_COUNT);
	struct comparison latency = {};
	struct range ranges[SIDE_COUNT] = {};
	size_t fewest = SIZE_MAX;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct latencies *times = &sides[side].report.latencies;
		size_t count = sides[side].report.answered.count;

		fewest = MIN(fewest, count);
		latency.unmeasured[side] = !times->count;
		latency.ns[side] = (double)latencies_percentile(times, permille);
		if (count)
			ranges[side] = measure(&sides[side], permille, errors, latency.ns[side]);
		latency.spread_ns[side] =
			(ranges[side].below_ns + ranges[side].above_ns) / (2 * errors);
	}

	enum side slower = comparison_delta_ns(&latency) > 0 ? AFTER : BEFORE;

	latency.noise_ns = fewest < MIN_REQUESTS
				   ? latency.ns[slower]
				   : hypot(ranges[slower].below_ns, ranges[!slower].above_ns) +
					     fmax(ranges[BEFORE].drift_ns, ranges[AFTER].drift_ns);
	comparison_decide(&latency);
	comparison_doubt(&latency, noise->floor_ns);
	return latency;
}
