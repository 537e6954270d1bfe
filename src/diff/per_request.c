#include "diff/per_request.h"

#include <math.h>
#include <sys/param.h>

void request_side_init(struct request_side *side, struct traffic *traffic,
		       struct request_scope scope)
{
	*side = (struct request_side){ .traffic = traffic };
	service_report_init(&side->report, traffic, scope, 0);
	vec_for_each(id, &side->report.answered) {
		const struct request *request = &traffic->model->requests.items[*id];
		size_t slice = slice_at(traffic->view, request->start_ns);

		vec_push(&side->slices[slice], *id);
		side->counts[slice] += request->count;
	}
}

void request_side_deinit(struct request_side *side)
{
	service_report_deinit(&side->report);
	for (size_t slice = 0; slice < SLICE_COUNT; slice++)
		vec_deinit(&side->slices[slice]);
}

void request_series_add(struct request_series *series, size_t slice, enum wait_kind kind, double ns)
{
	series->ns[slice] += ns;
	series->drift_ns += state_drift(state_of_kind(kind)) * ns;
	series->runnable_ns += kind == KIND_RUNQUEUE ? ns : 0;
}

void request_series_add_wait(struct request_series *series, size_t slice,
			     const struct capture_event *event, double ns)
{
	if (!is_whole_wait(event))
		return;
	series->wait_ns[slice] += ns;
	series->wait_ns_by_length[slice] += ns * (double)event->duration_ns;
}

void request_series_merge(struct request_series *sum, const struct request_series *part)
{
	for (size_t slice = 0; slice < SLICE_COUNT; slice++) {
		sum->ns[slice] += part->ns[slice];
		sum->wait_ns[slice] += part->wait_ns[slice];
		sum->wait_ns_by_length[slice] += part->wait_ns_by_length[slice];
	}
	sum->drift_ns += part->drift_ns;
	sum->runnable_ns += part->runnable_ns;
}

double request_series_mean_ns(const struct request_series *series, const struct request_side *side)
{
	return slices_sum(series->ns) / fmax(slices_sum(side->counts), 1);
}

struct noise_model request_noise(const struct request_side sides[SIDE_COUNT], double floor_ns,
				 size_t figure_count)
{
	struct noise_model noise = { .figure_count = figure_count };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct latencies *times = &sides[side].report.latencies;

		noise.scale[side] = 1 / fmax(slices_sum(sides[side].counts), 1);
		/* A slice of requests has no length that a hang could fill. */
		noise.slice_ns[side] = INFINITY;
		noise.active_ns = fmax(noise.active_ns, (double)times->mean_ns);
		noise.floor_ns = fmax(noise.floor_ns, floor_ns / (double)MAX(times->count, 1));
	}
	noise.floor_ns = fmax(noise.floor_ns, NOISE_SHARE * noise.active_ns);
	return noise;
}

void compare_per_request(const struct noise_model *noise,
			 const struct request_side sides[SIDE_COUNT],
			 const struct request_series series[SIDE_COUNT], struct comparison *time)
{
	struct series residuals[SIDE_COUNT] = {};
	size_t fewest = SIZE_MAX;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double mean_ns = request_series_mean_ns(&series[side], &sides[side]);

		/* A slice with more requests has more time, which is no spread of their mean. */
		for (size_t i = 0; i < SLICE_COUNT; i++)
			residuals[side].ns[i] =
				series[side].ns[i] - mean_ns * sides[side].counts[i];
		memcpy(residuals[side].wait_ns, series[side].wait_ns, sizeof(series->wait_ns));
		memcpy(residuals[side].wait_ns_by_length, series[side].wait_ns_by_length,
		       sizeof(series->wait_ns_by_length));
		residuals[side].drift_ns = series[side].drift_ns;
		residuals[side].runnable_ns = series[side].runnable_ns;
		fewest = MIN(fewest, sides[side].report.answered.count);
	}
	compare_time(noise, residuals, time);
	if (fewest >= MIN_REQUESTS)
		return;
	time->noise_ns = fmax(time->noise_ns, fmax(time->ns[BEFORE], time->ns[AFTER]));
	time->unclear |= comparison_changed(time);
	comparison_decide(time);
}
