/*
 * A percentile's range is found by rank, so it needs no model of the latencies. Requests that one
 * stall held up lie in one slice of the window, and so count as little more than one.
 */
#include "diff/requests.h"

#include <math.h>
#include <sys/param.h>

/* What other programs may add to the drift of a request's time on a run queue. */
#define NEIGHBOUR_DRIFT 0.25

enum {
	/* With fewer, chance alone may put all of one side above all of the other. */
	MIN_REQUESTS = 8,
};

/* The requests from one rank up, by slice. */
struct tail {
	const struct diff_side *side;
	double all[SLICE_COUNT], slow[SLICE_COUNT];
	size_t rank;
};

static const struct capture_request *request_at(const struct diff_side *side, size_t rank)
{
	return request_row(side->view->capture, side->requests.whole.items[rank]);
}

static size_t slice_of(const struct diff_side *side, size_t rank)
{
	return slice_at(side->view, request_at(side, rank)->start_ns);
}

static struct tail tail_from(const struct diff_side *side, size_t rank)
{
	struct tail tail = { side, .rank = rank };

	for (size_t i = 0; i < side->requests.whole.count; i++) {
		tail.all[slice_of(side, i)]++;
		tail.slow[slice_of(side, i)] += i >= rank;
	}
	return tail;
}

/* The standard error of the tail's size. */
static double tail_error(const struct tail *tail)
{
	double count = (double)tail->side->requests.whole.count;
	double share = 1 - (double)tail->rank / count, residuals[SLICE_COUNT];

	for (size_t i = 0; i < SLICE_COUNT; i++)
		residuals[i] = tail->slow[i] - share * tail->all[i];
	return sqrt(fmax(slices_variance(residuals), count * share * (1 - share)));
}

/* Steps down or up from the tail's rank to the first that is so many standard errors away. */
static size_t bounding_rank(struct tail tail, double errors, bool upwards)
{
	size_t end = upwards ? tail.side->requests.whole.count - 1 : 0;

	for (size_t moved = 0; tail.rank != end && (double)moved <= errors * tail_error(&tail);
	     moved++) {
		if (upwards)
			tail.slow[slice_of(tail.side, tail.rank++)]--;
		else
			tail.slow[slice_of(tail.side, --tail.rank)]++;
	}
	return tail.rank;
}

/* What another run may add to or take from the requests of these ranks, as a share. */
static double drift_share(const struct diff_side *side, size_t low, size_t high)
{
	double drift_ns = 0, total_ns = 1;

	for (size_t rank = low; rank <= high; rank++) {
		const struct capture_request *request = request_at(side, rank);

		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			drift_ns += state_drift(state) * (double)request->state_ns[state];
		drift_ns += NEIGHBOUR_DRIFT * (double)request->state_ns[STATE_RUNNABLE];
		total_ns += (double)request->duration_ns;
	}
	return drift_ns / total_ns;
}

struct range {
	double below_ns, above_ns; /* how far from the percentile it reaches */
	double drift_ns;
};

static struct range measure(const struct diff_side *side, unsigned int permille, double errors,
			    double *ns)
{
	size_t count = side->requests.whole.count, rank = MIN(count * permille / 1000, count - 1);
	struct tail tail = tail_from(side, rank);
	size_t low = bounding_rank(tail, errors, false), high = bounding_rank(tail, errors, true);

	*ns = (double)request_at(side, rank)->duration_ns;
	return (struct range){
		.below_ns = *ns - (double)request_at(side, low)->duration_ns,
		.above_ns = (double)request_at(side, high)->duration_ns - *ns,
		.drift_ns = *ns * drift_share(side, low, high),
	};
}

struct comparison diff_compare_percentile(const struct diff_side sides[SIDE_COUNT],
					  const struct noise_model *noise, unsigned int permille)
{
	double errors = noise_errors(noise, SLICE_COUNT);
	struct comparison latency = {};
	struct range ranges[SIDE_COUNT] = {};
	size_t fewest = SIZE_MAX;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		size_t count = sides[side].requests.whole.count;

		fewest = MIN(fewest, count);
		latency.unmeasured[side] = !count;
		if (count)
			ranges[side] = measure(&sides[side], permille, errors, &latency.ns[side]);
		latency.spread_ns[side] =
			(ranges[side].below_ns + ranges[side].above_ns) / (2 * errors);
	}

	enum side slower = comparison_delta_ns(&latency) > 0 ? AFTER : BEFORE;

	latency.noise_ns = fewest < MIN_REQUESTS
				   ? latency.ns[slower]
				   : hypot(ranges[slower].below_ns, ranges[!slower].above_ns) +
					     fmax(ranges[BEFORE].drift_ns, ranges[AFTER].drift_ns);
	comparison_decide(&latency);
	return latency;
}
