#include "model/latencies.h"

#include <math.h>
#include <sys/param.h>

struct sums {
	double count, total_ns, queued_ns;
};

static uint64_t whole(double number)
{
	return (uint64_t)llround(fmin(fmax(number, 0), 0x1p62));
}

static int fastest_first(const void *left, const void *right)
{
	return COMPARE(((const struct latency_point *)left)->ns,
		       ((const struct latency_point *)right)->ns);
}

static void add_request(struct sums *sums, const struct request *request, double count)
{
	sums->count += count;
	sums->total_ns += count * (double)request_duration_ns(request);
	sums->queued_ns += count * (double)(request->read_ns - request->start_ns);
}

static void take_samples(struct latencies *latencies, const struct request_model *model,
			 const struct latency_source *source, struct sums sums[OUTCOME_COUNT])
{
	for (size_t i = 0; i < source->requests.count; i++) {
		const struct request *request = &model->requests.items[source->requests.ids[i]];

		if (source->left_out[source->requests.ids[i]])
			continue;
		add_request(&sums[request->outcome], request, request->count);
		if (request->outcome == OUTCOME_ANSWERED)
			vec_push(&latencies->points,
				 { request_duration_ns(request), request->count });
	}
}

/* Takes one request out of the slowest point that it may be in, as the kernel counted it too. */
static void take_out(struct latencies *latencies, struct map *shortcuts, uint64_t ns)
{
	size_t after = 0;

	for (size_t end = latencies->points.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (latencies->points.items[middle].ns <= ns + ns / 16)
			after = middle + 1;
		else
			end = middle;
	}

	struct map_entry *emptied = map_insert(shortcuts, after);

	for (after -= emptied->value; after && latencies->points.items[after - 1].count < 1;
	     after--)
		emptied->value++;
	if (after)
		latencies->points.items[after - 1].count--;
}

static void take_buckets(struct latencies *latencies, const struct request_model *model,
			 const struct latency_source *source, struct sums sums[OUTCOME_COUNT])
{
	_cleanup_(map_deinit) struct map shortcuts = {};

	for (size_t i = 0; i < source->buckets.count; i++) {
		const struct capture_bucket *bucket =
			&model->facts->capture->buckets.items[source->buckets.ids[i]];

		sums[bucket->outcome].count += (double)bucket->count;
		sums[bucket->outcome].total_ns += (double)bucket->total_ns;
		sums[bucket->outcome].queued_ns += (double)bucket->queued_ns;
		latencies->outcomes[bucket->outcome].connections += bucket->connections;
		if (bucket->outcome == OUTCOME_ANSWERED && bucket->count)
			vec_push(&latencies->points,
				 { bucket->total_ns / bucket->count, (double)bucket->count });
	}
	vec_sort(&latencies->points, fastest_first);
	for (size_t i = 0; i < source->requests.count; i++) {
		const struct request *request = &model->requests.items[source->requests.ids[i]];

		if (!source->left_out[source->requests.ids[i]])
			continue;
		add_request(&sums[request->outcome], request, -1);
		if (request->outcome == OUTCOME_ANSWERED)
			take_out(latencies, &shortcuts, request_duration_ns(request));
	}
}

/* An estimate of the long polls' time, taken from the kernel's sum, would drown what is left. */
static bool leaves_out_estimates(const struct request_model *model,
				 const struct latency_source *source)
{
	for (size_t i = 0; i < source->requests.count; i++)
		if (source->left_out[source->requests.ids[i]] &&
		    model->requests.items[source->requests.ids[i]].rows > 1)
			return true;
	return false;
}

void latencies_init(struct latencies *latencies, const struct request_model *model,
		    const struct latency_source *source)
{
	struct sums sampled[OUTCOME_COUNT] = {}, counted[OUTCOME_COUNT] = {};
	_cleanup_(latencies_deinit) struct latencies samples = {};

	*latencies = (struct latencies){};
	take_samples(&samples, model, source, sampled);
	take_buckets(latencies, model, source, counted);

	bool estimated = !source->buckets.count || leaves_out_estimates(model, source);

	if (estimated)
		memcpy(counted, sampled, (OUTCOME_OPEN_AT_END + 1) * sizeof(*counted));
	/* Where every request has a record, the records are finer than the buckets. */
	if (estimated || (double)samples.points.count == counted[OUTCOME_ANSWERED].count) {
		latencies->points.count = 0;
		vec_for_each(point, &samples.points)
			vec_push(&latencies->points, { point->ns, estimated ? point->count : 1 });
		vec_sort(&latencies->points, fastest_first);
	}
	for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
		latencies->outcomes[outcome].count = whole(counted[outcome].count);
		latencies->outcomes[outcome].total_ns = whole(counted[outcome].total_ns);
	}

	const struct sums *answered = &counted[OUTCOME_ANSWERED];

	latencies->count = whole(answered->count);
	if (!latencies->count)
		return;
	latencies->mean_ns = whole(answered->total_ns / answered->count);
	latencies->queued_ns =
		MIN(whole(answered->queued_ns / answered->count), latencies->mean_ns);
}

void latencies_deinit(struct latencies *latencies)
{
	vec_deinit(&latencies->points);
}

uint64_t latencies_percentile(const struct latencies *latencies, unsigned int permille)
{
	double wanted = (double)latencies->count * permille / 1000, passed = 0;
	uint64_t ns = 0;

	vec_for_each(point, &latencies->points) {
		if (passed > wanted)
			break;
		passed += point->count;
		ns = point->count > 0 ? point->ns : ns;
	}
	return ns;
}

bool latencies_next_range(const struct latencies *latencies, unsigned int steps_per_doubling,
			  size_t *position, struct latency_range *out)
{
	const struct latency_point *points = latencies->points.items;
	uint64_t width_ns = 1;
	double count = 0;

	while (*position < latencies->points.count && points[*position].count <= 0)
		++*position;
	if (*position == latencies->points.count)
		return false;
	while (points[*position].ns / width_ns >= 2ULL * steps_per_doubling)
		width_ns *= 2;
	out->from_ns = points[*position].ns / width_ns * width_ns;
	out->to_ns = out->from_ns + width_ns;
	for (;
	     *position < latencies->points.count && points[*position].ns - out->from_ns < width_ns;
	     ++*position)
		count += points[*position].count;
	out->count = whole(count);
	return true;
}
