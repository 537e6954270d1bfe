/*
 * The method of batch means gives each figure a standard error within its capture. No capture shows
 * how the next run would differ, so a share for that drift is added.
 */
#include "diff/noise.h"

#include <math.h>
#include <sys/param.h>

/* The chance that the spread alone makes any one figure of a diff look changed. */
#define FALSE_ALARM_RATE 0.01
/* Twenty slices cannot tell a higher correlation from this one. */
#define MAX_CORRELATION 0.8
/* Waits must be this many times as long, or as short, to be called so. */
#define MIN_LENGTH_FACTOR 1.5
/* A thread that never stops gives a slice this much, allowing for the steps of sampling. */
#define FULL_SLICE 0.9
/* Parts of the larger of two figures. */
#define MAX_SPREAD_OF_JOB (1.0 / 3)
#define MAX_SPREAD_OF_LASTING 0.6
/* Other programs may cause the rest of the run queue too, up to this part of the active time. */
#define MAX_NEIGHBOUR_DRIFT 0.1
/* The standard error of a median is this times the interquartile range, over the root of n. */
#define MEDIAN_ERROR 0.93

enum {
	MIN_SLICES_WITH_WAITS = 5,
};

double state_drift(enum thread_state state)
{
	/* Clock speed, caches and above all the run queue depend on the rest of the machine. */
	static const double shares[STATE_COUNT] = {
		[STATE_RUNNING] = 0.25,
		[STATE_RUNNABLE] = 0.5,
		[STATE_THROTTLED] = 0.25,
		[STATE_BLOCKED] = 0.1,
	};

	return shares[state];
}

double slices_sum(const double slices[SLICE_COUNT])
{
	double sum = 0;

	for (size_t i = 0; i < SLICE_COUNT; i++)
		sum += slices[i];
	return sum;
}

static double slice_length_ns(const struct view *view)
{
	return (double)(view->until_ns - view->since_ns) / SLICE_COUNT;
}

size_t slice_at(const struct view *view, uint64_t time_ns)
{
	double offset_ns = (double)(MAX(time_ns, view->since_ns) - view->since_ns);

	return (size_t)fmin(offset_ns / slice_length_ns(view), SLICE_COUNT - 1);
}

double slices_variance(const double slices[SLICE_COUNT])
{
	double mean = slices_sum(slices) / SLICE_COUNT, squares = 0, products = 0;

	for (size_t i = 0; i < SLICE_COUNT; i++) {
		squares += pow(slices[i] - mean, 2);
		products += i ? (slices[i] - mean) * (slices[i - 1] - mean) : 0;
	}
	if (squares <= 0)
		return 0;

	/* A short series shows less correlation than it has, by about this much. */
	double seen = products / squares, bias = (1 + 3 * seen) / SLICE_COUNT;
	double correlation = fmin(fmax(seen + bias, 0), MAX_CORRELATION);

	return squares * SLICE_COUNT / (SLICE_COUNT - 1) * (1 + correlation) / (1 - correlation);
}

/* Student's t, at a level that Bonferroni's rule shares out among the figures. */
double noise_errors(const struct noise_model *model, size_t slice_count)
{
	double rate = FALSE_ALARM_RATE / (double)MAX(model->figure_count, 1);
	double freedom = (double)slice_count - 1, normal = 2;

	/* Newton's method on the logarithm of the normal distribution's two tails. */
	for (int step = 0; step < 5; step++) {
		double tails = erfc(normal / M_SQRT2);

		normal += log(tails / rate) * tails * sqrt(M_PI_2) * exp(normal * normal / 2);
	}
	return sqrt(freedom * expm1(normal * normal / (freedom - 0.5)));
}

/* Shares the weight among the slices that the event lies in. */
static void add_to_slices(double slices[SLICE_COUNT], const struct view *view,
			  const struct capture_event *event, double weight_ns)
{
	uint64_t from_ns = MAX(event->start_ns, view->since_ns);
	uint64_t to_ns = MAX(from_ns, MIN(event_end_ns(event), view->until_ns));
	size_t last = slice_at(view, to_ns);
	double at_ns = (double)(from_ns - view->since_ns), left_ns = weight_ns;

	for (size_t i = slice_at(view, from_ns); i < last; i++) {
		double edge_ns = (double)(i + 1) * slice_length_ns(view);
		double part_ns = weight_ns * (edge_ns - at_ns) / (double)(to_ns - from_ns);

		slices[i] += part_ns;
		left_ns -= part_ns;
		at_ns = edge_ns;
	}
	slices[last] += left_ns;
}

void series_add_event(struct series *series, const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	double weight_ns = (double)view_weight_ns(view, id), length_ns = (double)event->duration_ns;

	add_to_slices(series->ns, view, event, weight_ns);
	series->drift_ns += state_drift(event->state) * weight_ns;
	series->runnable_ns += event->state == STATE_RUNNABLE ? weight_ns : 0;
	/* It was kept with a chance of its length over its weight. */
	if (event_is_sample(event))
		series->sampling_variance +=
			weight_ns * weight_ns * (1 - length_ns / (double)event->weight_ns);
	if (!is_whole_wait(event))
		return;

	size_t slice = slice_at(view, event->start_ns);

	series->wait_ns[slice] += weight_ns;
	series->wait_ns_by_length[slice] += weight_ns * length_ns;
}

void series_add(struct series *sum, const struct series *part)
{
	for (size_t i = 0; i < SLICE_COUNT; i++) {
		sum->ns[i] += part->ns[i];
		sum->wait_ns[i] += part->wait_ns[i];
		sum->wait_ns_by_length[i] += part->wait_ns_by_length[i];
	}
	sum->sampling_variance += part->sampling_variance;
	sum->runnable_ns += part->runnable_ns;
	sum->drift_ns += part->drift_ns;
}

void comparison_decide(struct comparison *figure)
{
	double delta_ns = comparison_delta_ns(figure);

	if (figure->unmeasured[BEFORE] || figure->unmeasured[AFTER])
		figure->change = CHANGE_UNMEASURED;
	else if (fabs(delta_ns) <= figure->noise_ns)
		figure->change = CHANGE_SAME;
	else if (delta_ns > 0)
		figure->change = figure->ns[BEFORE] > 0 ? CHANGE_GREW : CHANGE_NEW;
	else
		figure->change = figure->ns[AFTER] > 0 ? CHANGE_SHRANK : CHANGE_GONE;
}

void comparison_doubt(struct comparison *figure, double steady_ns)
{
	figure->unclear = figure->change == CHANGE_SAME &&
			  fabs(comparison_delta_ns(figure)) >
				  fmax(steady_ns, fmin(figure->ns[BEFORE], figure->ns[AFTER]));
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/*
 * In a slice each wait counts by its time, so that many brief ones do not rule. Across the slices
 * it is the median, so that one stall does not. Returns how many slices had enough to count.
 */
static size_t measure_wait_length(const struct series *series, double *length_ns, double *spread_ns)
{
	double enough_ns = slices_sum(series->wait_ns) / SLICE_COUNT / 4, means[SLICE_COUNT];
	size_t count = 0;

	for (size_t i = 0; i < SLICE_COUNT; i++)
		if (series->wait_ns[i] > enough_ns)
			means[count++] = series->wait_ns_by_length[i] / series->wait_ns[i];
	if (!count)
		return 0;
	qsort(means, count, sizeof(*means), ascending);
	*length_ns = means[count / 2];
	*spread_ns = MEDIAN_ERROR * (means[count - 1 - count / 4] - means[count / 4]) /
		     sqrt((double)count);
	return count;
}

struct comparison compare_wait_length(const struct noise_model *model,
				      const struct series series[SIDE_COUNT])
{
	struct comparison length = {};
	double least_ns = INFINITY;
	size_t slices = SLICE_COUNT;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		size_t count = measure_wait_length(&series[side], &length.ns[side],
						   &length.spread_ns[side]);

		length.unmeasured[side] = !count;
		slices = MIN(slices, count);
		least_ns = fmin(least_ns, model->scale[side] * slices_sum(series[side].wait_ns));
	}

	double larger_ns = fmax(length.ns[BEFORE], length.ns[AFTER]);

	length.noise_ns = larger_ns;
	if (slices >= MIN_SLICES_WITH_WAITS && least_ns > model->floor_ns) {
		/* Longer waits also vary by more, so it is their ratio that has an error. */
		double error = hypot(length.spread_ns[BEFORE] / fmax(length.ns[BEFORE], 1),
				     length.spread_ns[AFTER] / fmax(length.ns[AFTER], 1));
		double factor =
			exp(hypot(noise_errors(model, slices) * error, state_drift(STATE_BLOCKED)));

		length.noise_ns -= larger_ns / fmax(factor, MIN_LENGTH_FACTOR);
	}
	comparison_decide(&length);
	return length;
}

/* Whether half of the slices have a thread's whole time, and not much less than the fullest. */
static bool is_lasting(const struct series *series, double slice_ns)
{
	double full_ns = FULL_SLICE * slice_ns;
	size_t count = 0;

	for (size_t i = 0; i < SLICE_COUNT; i++)
		full_ns = fmax(full_ns, series->ns[i] / 2);
	for (size_t i = 0; i < SLICE_COUNT; i++)
		count += series->ns[i] >= full_ns;
	return count >= SLICE_COUNT / 2;
}

/* The most that the unevenness of the slices may excuse. */
static double max_spread_ns(const struct noise_model *model, const struct series series[SIDE_COUNT],
			    const struct comparison *time)
{
	enum side larger = comparison_delta_ns(time) > 0 ? AFTER : BEFORE;
	struct comparison length = compare_wait_length(model, series);

	/* How many waits fell in the window is chance, but that each is longer is not. */
	if (comparison_changed(&length) &&
	    comparison_delta_ns(&length) * comparison_delta_ns(time) > 0)
		return 0;
	if (model->whole_runs)
		return MAX_SPREAD_OF_JOB * time->ns[larger];
	/* A hang is one event, but no rare one if it takes half of the window. */
	if (is_lasting(&series[larger], model->slice_ns[larger]))
		return MAX_SPREAD_OF_LASTING * time->ns[larger];
	return INFINITY;
}

void compare_time(const struct noise_model *model, const struct series series[SIDE_COUNT],
		  struct comparison *time)
{
	double errors = noise_errors(model, SLICE_COUNT), delta_ns = comparison_delta_ns(time);
	double sampling_ns = 0, drift_ns = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct series *own = &series[side];
		double scale = model->scale[side];
		double neighbours_ns =
			fmin((1 - state_drift(STATE_RUNNABLE)) * scale * own->runnable_ns,
			     MAX_NEIGHBOUR_DRIFT * model->active_ns);

		/* The slices show the error of sampling too, unless they agree by luck. */
		time->spread_ns[side] =
			scale * sqrt(fmax(slices_variance(own->ns), own->sampling_variance));
		sampling_ns = hypot(sampling_ns, scale * sqrt(own->sampling_variance));
		drift_ns = fmax(drift_ns, scale * own->drift_ns + neighbours_ns);
	}

	double spread_ns = fmin(errors * hypot(time->spread_ns[BEFORE], time->spread_ns[AFTER]),
				fmax(errors * sampling_ns, max_spread_ns(model, series, time)));
	/* What the smaller side lost may all have been this. */
	double lost_ns = model->lost_ns[delta_ns > 0 ? BEFORE : AFTER];

	time->noise_ns = fmax(model->floor_ns, hypot(spread_ns, drift_ns)) + lost_ns;
	comparison_decide(time);
	comparison_doubt(time, fmax(model->floor_ns, hypot(errors * sampling_ns, drift_ns)));
}
