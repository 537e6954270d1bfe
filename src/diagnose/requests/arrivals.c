#include "diagnose/requests/arrivals.h"

#include <math.h>
#include <sys/param.h>

#define SAMPLED_RATIO 1.25
/* One spread is clearly less than another at this part of it. */
#define CLEARLY_LESS 0.6
/* A client that comes back within this part of the time between arrivals waited for its reply. */
#define PROMPT 0.2
/* The time for N arrivals by chance has a spread of 1.35 * sqrt(N) intervals. This is far less. */
#define STEADY 0.4

enum {
	BISECTIONS = 40
};

typedef VEC(double) times_vec;

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/* The most that were open at once. Sorts both. */
static uint32_t peak_of(times_vec *starts, times_vec *ends)
{
	size_t peak = 0, ended = 0;

	vec_sort(starts, ascending);
	vec_sort(ends, ascending);
	for (size_t i = 0; i < starts->count; i++) {
		while (ended < i && ends->items[ended] <= starts->items[i])
			ended++;
		peak = MAX(peak, i + 1 - ended);
	}
	return peak;
}

/* A client that keeps its connection is there between its requests too. */
static uint32_t count_clients(const struct request_model *model, struct id_list ids)
{
	_cleanup_(map_deinit) struct map places = {};
	_cleanup_vec_ times_vec starts = {}, ends = {};

	vec_reserve(&starts, ids.count);
	vec_reserve(&ends, ids.count);
	for (size_t i = 0; i < ids.count; i++) {
		const struct request *request = &model->requests.items[ids.ids[i]];
		struct map_entry *place =
			map_insert(&places, request->service ? request->connection : request->flow);

		if (!place->value) {
			vec_push(&starts, (double)request->start_ns);
			vec_push(&ends, 0);
			place->value = starts.count;
		}

		double *start_ns = &starts.items[place->value - 1];
		double *end_ns = &ends.items[place->value - 1];

		*start_ns = fmin(*start_ns, (double)request->start_ns);
		*end_ns = fmax(*end_ns, (double)request->end_ns);
	}
	return peak_of(&starts, &ends);
}

struct spread {
	double median, range; /* the latter between the quartiles */
};

/* Of the times from each of `from` to the arrival that is `lag` later in order. */
static struct spread lagged(const struct arrivals *arrivals, const double *from, size_t lag)
{
	_cleanup_vec_ times_vec gaps = {};

	for (size_t i = lag; i < arrivals->times_ns.count; i++)
		vec_push(&gaps, arrivals->times_ns.items[i] - from[i - lag]);
	vec_sort(&gaps, ascending);
	if (!gaps.count)
		return (struct spread){ INFINITY, INFINITY };
	return (struct spread){ gaps.items[gaps.count / 2],
				gaps.items[gaps.count * 3 / 4] - gaps.items[gaps.count / 4] };
}

/*
 * With N clients in a closed loop, the Nth arrival after a request is its client's next. That keeps
 * a steadier distance from the request's end than from its start. Open arrivals do the opposite.
 */
static void find_loop(struct arrivals *arrivals, const times_vec *ends, uint32_t clients)
{
	if (arrivals->times_ns.count < 2 * (size_t)clients)
		return;

	struct spread after_end = lagged(arrivals, ends->items, clients);
	struct spread after_start = lagged(arrivals, arrivals->times_ns.items, clients);
	double interval_ns = after_start.median / clients;
	bool prompt = after_end.median < PROMPT * interval_ns;
	bool steady = after_end.range < STEADY * sqrt(clients) * interval_ns;

	if ((steady && after_end.range < CLEARLY_LESS * after_start.range) ||
	    (prompt && after_start.range >= CLEARLY_LESS * after_end.range)) {
		arrivals->clients = clients;
		arrivals->think_ns = fmax(after_end.median, 0);
	}
}

void arrivals_init(struct arrivals *arrivals, const struct request_model *model, struct id_list ids)
{
	_cleanup_vec_ times_vec ends = {};
	double all = 0;

	*arrivals = (struct arrivals){};
	for (size_t i = 0; i < ids.count; i++) {
		const struct request *request = &model->requests.items[ids.ids[i]];

		vec_push(&arrivals->times_ns, (double)request->start_ns);
		vec_push(&ends, (double)request->end_ns);
		arrivals->count += request_local_count(request);
		all += request->count;
	}
	if (!ids.count)
		return;
	vec_sort(&arrivals->times_ns, ascending);
	vec_sort(&ends, ascending);
	arrivals->span_ns = fmax(ends.items[ends.count - 1] - arrivals->times_ns.items[0], 1);
	/* Of a long capture there are only slices. */
	arrivals->span_ns *= arrivals->count / all;
	arrivals->sampled = arrivals->count > SAMPLED_RATIO * (double)ids.count;
	if (!arrivals->sampled)
		find_loop(arrivals, &ends, count_clients(model, ids));
}

void arrivals_deinit(struct arrivals *arrivals)
{
	vec_deinit(&arrivals->times_ns);
}

/* Lindley's recursion. */
double arrivals_wait_ns(const struct arrivals *arrivals, double service_ns)
{
	double free_ns = 0, total_ns = 0;

	vec_for_each(arrival_ns, &arrivals->times_ns) {
		free_ns = MAX(free_ns, *arrival_ns);
		total_ns += free_ns - *arrival_ns;
		free_ns += service_ns;
	}
	return total_ns / (double)arrivals->times_ns.count;
}

double arrivals_service_ns(const struct arrivals *arrivals, double wait_ns)
{
	double low_ns = 0, high_ns = arrivals->span_ns;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle_ns = (low_ns + high_ns) / 2;

		*(arrivals_wait_ns(arrivals, middle_ns) < wait_ns ? &low_ns : &high_ns) = middle_ns;
	}
	return high_ns;
}
