/* The page's summary of the timed requests, whose size does not grow with their number. */
#include "diagnose/requests.h"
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

	for (size_t i = 0; i < times.whole.count && i < SLOWEST_COUNT; i++) {
		uint32_t id = times.whole.items[times.whole.count - 1 - i];
		const struct capture_request *request = request_row(view->capture, id);
		uint64_t ns[STATE_COUNT];

		request_split(view, id, ns);
		html_row(slowest, html_text(data, request_text(view->capture, id)), request->thread,
			 request->start_ns, request->duration_ns, ns[STATE_RUNNING],
			 ns[STATE_RUNNABLE], ns[STATE_THROTTLED], ns[STATE_BLOCKED]);
	}
}
