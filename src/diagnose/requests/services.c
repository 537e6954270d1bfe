#include "diagnose/requests/services.h"

#include <math.h>
#include <sys/param.h>

#include "diagnose/requests/prediction.h"

#define MEDIAN_FROM 0.4
#define MEDIAN_TO 0.6

enum {
	TAIL_PERMILLE = 990,
	STALL_FACTOR = 10,
};

static void measure(struct service_report *report, const struct traffic *traffic,
		    struct id_list requests)
{
	_cleanup_vec_ request_ids buckets = {};

	traffic_list_buckets(traffic, report->scope, &buckets);
	latencies_init(&report->latencies, traffic->model,
		       &(struct latency_source){ .buckets = { buckets.items, buckets.count },
						 .requests = requests,
						 .left_out = traffic->long_polls });
}

static int fastest_first(const void *left, const void *right, void *items)
{
	const struct request *requests = items;
	const struct request *a = &requests[*(const uint32_t *)left],
			     *b = &requests[*(const uint32_t *)right];

	return COMPARE(request_duration_ns(a), request_duration_ns(b)) ?: COMPARE(b->start_ns, a->start_ns) ?: COMPARE(a, b);
}

static void sort_out(struct service_report *report, const struct traffic *traffic,
		     struct id_list ids)
{
	if (ids.count)
		qsort_r(ids.ids, ids.count, sizeof(*ids.ids), fastest_first,
			traffic->model->requests.items);
	for (size_t i = 0; i < ids.count; i++) {
		const struct request *request = &traffic->model->requests.items[ids.ids[i]];

		if (traffic->long_polls[ids.ids[i]]) {
			report->long_poll_count += request->rows;
			report->long_poll_ns += request->rows * request_duration_ns(request);
		} else if (request->outcome == OUTCOME_ANSWERED) {
			vec_push(&report->answered, ids.ids[i]);
		} else {
			vec_push(&report->unfinished, ids.ids[i]);
		}
	}
}

enum thread_state state_of_kind(enum wait_kind kind)
{
	return kind == KIND_CPU         ? STATE_RUNNING
	       : kind == KIND_RUNQUEUE  ? STATE_RUNNABLE
	       : kind == KIND_THROTTLED ? STATE_THROTTLED
					: STATE_BLOCKED;
}

static void sum_states(struct request_group *group, const struct request_model *model)
{
	for (size_t i = 0; i < group->ids.count; i++) {
		const struct request *request = &model->requests.items[group->ids.ids[i]];

		group->estimated |= request->service || request->task;
		for (int state = 0; !group->estimated && state < STATE_COUNT; state++)
			group->state_ns[state] += MIN(
				model->facts->capture->requests.items[request->row].state_ns[state],
				request_duration_ns(request));
	}
	if (!group->estimated)
		return;
	memset(group->state_ns, 0, sizeof(group->state_ns));
	vec_for_each(cause, &group->causes)
		group->state_ns[state_of_kind(cause->finding.kind)] +=
			cause->request_ns * group->count;
}

/* With `exact`, the figures are the kernel's count, and the samples only say how to share them. */
static void group_init(struct request_group *group, struct traffic *traffic, struct id_list ids,
		       const struct latencies *exact)
{
	_cleanup_(ledger_deinit) struct ledger ledger;
	double count = 0;

	ledger_init(&ledger, traffic->view, traffic->model, ids);
	for (size_t i = 0; i < ids.count; i++)
		count += traffic->model->requests.items[ids.ids[i]].count;

	double total_ns = fmin(ledger.steps.items[0].ns, 0x1p62);

	group->ids = ids;
	group->count = exact ? exact->count : (uint64_t)llround(fmin(count, 0x1p62));
	group->total_ns =
		exact ? exact->outcomes[OUTCOME_ANSWERED].total_ns : (uint64_t)llround(total_ns);
	group->mean_ns = exact ? exact->mean_ns : (uint64_t)llround(total_ns / fmax(count, 1));
	causes_init(&group->causes, &traffic->context, &ledger, group->mean_ns);
	if (exact && ids.count > 1)
		predict_causes(&traffic->context, &ledger, ids, &group->causes);
	sum_states(group, traffic->model);
}

static void compare_with(struct request_group *group, const struct request_group *other)
{
	_cleanup_(map_deinit) struct map others = {};

	vec_for_each(cause, &other->causes)
		map_insert(&others, cause->key)->value = cause->request_ns;
	vec_for_each(cause, &group->causes)
		cause->other_ns = map_value(&others, cause->key);
}

static int largest_excess_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE((int64_t)(b->request_ns - b->other_ns), (int64_t)(a->request_ns - a->other_ns)) ?:
	       COMPARE(b->request_ns, a->request_ns) ?: COMPARE(a->finding.event, b->finding.event);
}

static struct id_list slice(const request_ids *ids, size_t from, size_t to)
{
	return (struct id_list){ from < to ? ids->items + from : NULL, to - from };
}

static void explain_all(struct service_report *report, struct traffic *traffic)
{
	const request_ids *ids = &report->answered;
	uint64_t least_ns =
		MAX(STALL_NS, STALL_FACTOR * latencies_percentile(&report->latencies, 500));
	struct request_group stalled = {};
	size_t first = ids->count;

	group_init(&report->all, traffic, slice(ids, 0, ids->count), &report->latencies);
	while (first && request_duration_ns(
				&traffic->model->requests.items[ids->items[first - 1]]) >= least_ns)
		first--;
	group_init(&stalled, traffic, slice(ids, first, ids->count), NULL);
	causes_weigh_stalls(&report->all.causes, report->all.mean_ns, &stalled.causes,
			    (double)stalled.count / (double)(report->all.count ?: 1));
	causes_deinit(&stalled.causes);
}

static void explain_median_and_tail(struct service_report *report, struct traffic *traffic)
{
	const struct request *requests = traffic->model->requests.items;
	const request_ids *ids = &report->answered;
	size_t from = 0, to = 0, tail = 0;
	double all = 0, passed = 0;

	vec_for_each(id, ids)
		all += requests[*id].count;
	vec_for_each(id, ids) {
		to += passed < MEDIAN_TO * all;
		passed += requests[*id].count;
		from += passed <= MEDIAN_FROM * all;
		tail += passed <= all * TAIL_PERMILLE / 1000;
	}
	while (tail &&
	       (tail == ids->count || request_duration_ns(&requests[ids->items[tail - 1]]) ==
					      request_duration_ns(&requests[ids->items[tail]])))
		tail--;
	group_init(&report->median, traffic, slice(ids, from, to), NULL);
	group_init(&report->tail, traffic, slice(ids, tail, ids->count), NULL);
	compare_with(&report->tail, &report->median);
	compare_with(&report->median, &report->tail);
	/* Among a few requests, the slowest is of the median too. */
	if (tail >= to)
		vec_sort(&report->tail.causes, largest_excess_first);
}

static void explain_slowest(struct service_report *report, struct traffic *traffic, size_t count)
{
	size_t answered = report->answered.count, unfinished = report->unfinished.count;

	while (report->slowest.count < count && (answered || unfinished)) {
		bool takes_answered =
			!unfinished ||
			(answered && fastest_first(&report->answered.items[answered - 1],
						   &report->unfinished.items[unfinished - 1],
						   traffic->model->requests.items) >= 0);
		uint32_t *id = takes_answered ? &report->answered.items[--answered]
					      : &report->unfinished.items[--unfinished];
		uint64_t ns = request_duration_ns(&traffic->model->requests.items[*id]);
		const struct latencies one = { .count = 1,
					       .mean_ns = ns,
					       .outcomes[OUTCOME_ANSWERED].total_ns = ns };

		group_init(vec_add(&report->slowest), traffic, (struct id_list){ id, 1 }, &one);
	}
}

static uint64_t count_nested(const struct capture *capture)
{
	uint64_t count = 0;

	for (size_t id = 1; id < capture->requests.count; id++)
		count += capture->requests.items[id].left_out + 1;
	vec_for_each(id, &capture->request_order)
		count -= capture->requests.items[*id].left_out + 1;
	return count;
}

void service_report_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope, size_t slowest_count)
{
	const struct capture *capture = traffic->model->facts->capture;
	_cleanup_vec_ request_ids ids = {};

	*report = (struct service_report){ .scope = scope };
	if (scope.probed)
		report->nested = count_nested(capture);
	traffic_list(traffic, scope, &ids);
	measure(report, traffic, slice(&ids, 0, ids.count));
	sort_out(report, traffic, slice(&ids, 0, ids.count));
	explain_all(report, traffic);
	explain_median_and_tail(report, traffic);
	explain_slowest(report, traffic, slowest_count);
	report->labels = labels_sum(traffic, scope, slice(&ids, 0, ids.count));
}

/* Those that the window merely cut off are like the rest, and would only blur the mean. */
static void add_stuck(struct service_report *report, const struct traffic *traffic)
{
	uint64_t least_ns = MAX(LONG_STALL_NS, 2 * latencies_percentile(&report->latencies, 990));

	vec_for_each(id, &report->unfinished)
		if (request_duration_ns(&traffic->model->requests.items[*id]) >= least_ns)
			vec_push(&report->answered, *id);
}

void service_losses_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope)
{
	_cleanup_vec_ request_ids ids = {};

	*report = (struct service_report){ .scope = scope };
	traffic_list(traffic, scope, &ids);
	measure(report, traffic, slice(&ids, 0, ids.count));
	sort_out(report, traffic, slice(&ids, 0, ids.count));

	size_t answered = report->answered.count;

	add_stuck(report, traffic);
	for (size_t i = answered; i < report->answered.count; i++) {
		struct latencies *times = &report->latencies;
		const struct request *stuck =
			&traffic->model->requests.items[report->answered.items[i]];

		report->stuck += stuck->rows;
		times->count += stuck->rows;
		times->outcomes[OUTCOME_ANSWERED].total_ns +=
			stuck->rows * request_duration_ns(stuck);
		times->mean_ns = times->outcomes[OUTCOME_ANSWERED].total_ns / times->count;
	}
	explain_all(report, traffic);
}

void service_report_deinit(struct service_report *report)
{
	causes_deinit(&report->all.causes);
	causes_deinit(&report->median.causes);
	causes_deinit(&report->tail.causes);
	vec_for_each(group, &report->slowest)
		causes_deinit(&group->causes);
	vec_deinit(&report->slowest);
	vec_deinit(&report->labels);
	vec_deinit(&report->answered);
	vec_deinit(&report->unfinished);
	latencies_deinit(&report->latencies);
}
