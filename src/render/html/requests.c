/* The page's summary of the timed requests, whose size does not grow with their number. */
#include "diagnose/request_times.h"
#include "diagnose/requests/services.h"
#include "render/html/parts.h"

enum {
	SLOWEST_COUNT = 20,
	STEPS_PER_DOUBLING = 4,
};

static void add_histogram(struct html_data *data, const struct request_times *times)
{
	struct html_table *table = html_table(data, "latencies", "from to count");
	struct latency_bucket bucket;

	for (size_t at = 0; request_next_bucket(times, STEPS_PER_DOUBLING, &at, &bucket);)
		html_row(table, bucket.from_ns, bucket.to_ns, bucket.count);
}

static void add_percentiles(struct html_data *data, const struct request_times *times)
{
	struct html_table *table = html_table(data, "percentiles", "permille ns");

	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		html_row(table, request_percentiles[i].permille,
			 request_percentile(times->capture, request_times_all(times),
					    request_percentiles[i].permille));
}

void html_add_requests(struct html_data *data, const struct view *view)
{
	_cleanup_(request_times_deinit) struct request_times times;

	request_times_init(&times, view);
	if (!times.whole.count)
		return;
	add_histogram(data, &times);
	add_percentiles(data, &times);

	struct html_table *slowest = html_table(
		data, "slowest", "label thread start ns running runnable throttled blocked");

	_cleanup_(traffic_destroyp) struct traffic *traffic = traffic_create(view);
	_cleanup_(service_report_deinit) struct service_report report;

	service_report_init(&report, traffic, traffic_main_scope(traffic), SLOWEST_COUNT);
	vec_for_each(group, &report.slowest) {
		const struct request *request = &traffic->model->requests.items[*group->ids.ids];
		const uint64_t *ns = group->state_ns;

		if (request->outcome == OUTCOME_ANSWERED)
			html_row(slowest, html_text(data, request_label(traffic->model, request)),
				 request->thread, request->start_ns, group->total_ns,
				 ns[STATE_RUNNING], ns[STATE_RUNNABLE], ns[STATE_THROTTLED],
				 ns[STATE_BLOCKED]);
	}
}
