/* docs/reference/requests.md has the keys. */
#include "render/json/requests.h"

#include "render/json/causes.h"

enum {
	SLOWEST_COUNT = 10,
	STEPS_PER_DOUBLING = 4,
};

static json_t *json_group(const struct view *view, const struct request_group *group,
			  const char *other_key)
{
	static const char *const keys[STATE_COUNT] = { "running_ns", "runnable_ns", "throttled_ns",
						       "blocked_ns" };
	json_t *object = json_pack("{so so sb}", "count", json_count(group->count), "ns",
				   json_count(group->total_ns), "estimated", group->estimated);

	for (int state = 0; state < STATE_COUNT; state++)
		json_object_set_new(object, keys[state], json_count(group->state_ns[state]));
	json_object_set_new(object, "findings", json_causes(view, &group->causes, other_key));
	return object;
}

static json_t *json_request(const struct traffic *traffic, const struct request_group *group)
{
	const struct view *view = traffic->view;
	const struct request *request = &traffic->model->requests.items[*group->ids.ids];
	json_t *object =
		json_pack("{so so sb}", "label", json_text(request_label(traffic->model, request)),
			  "start_ns", json_count(request->start_ns), "clipped",
			  request->outcome != OUTCOME_ANSWERED);

	if (request->task)
		json_object_set_new(object, "goroutine", json_count(request->task));
	json_object_update_new(object, json_thread(view->capture, request->thread));
	json_object_update_new(object, json_group(view, group, NULL));
	json_object_del(object, "count");
	json_object_set_new(object, "waterfall", json_waterfall(traffic, *group->ids.ids));
	return object;
}

static json_t *json_uncounted(const struct service_report *report)
{
	static const char *const keys[OUTCOME_COUNT] = {
		[OUTCOME_HUNG_UP] = "hung_up",
		[OUTCOME_UNANSWERED] = "unanswered",
		[OUTCOME_OPEN_AT_START] = "open_at_start",
		[OUTCOME_OPEN_AT_END] = "open_at_end",
		[OUTCOME_HANDSHAKE] = "handshakes",
		[OUTCOME_HTTP2] = "http2",
		[OUTCOME_PIPELINED] = "pipelined",
		[OUTCOME_STREAM] = "streams",
	};
	json_t *object =
		json_pack("{s{so so}}", "long_polls", "count", json_count(report->long_poll_count),
			  "ns", json_count(report->long_poll_ns));

	for (int outcome = OUTCOME_HUNG_UP; outcome < OUTCOME_COUNT; outcome++) {
		const struct outcome_total *total = &report->latencies.outcomes[outcome];

		json_object_set_new(object, keys[outcome],
				    json_pack("{so so}", "count", json_count(total->count), "ns",
					      json_count(total->total_ns)));
	}
	return object;
}

static json_t *json_times(const struct capture *capture, const struct service_report *report)
{
	const struct latencies *times = &report->latencies;
	uint64_t clipped = times->outcomes[OUTCOME_OPEN_AT_START].count +
			   times->outcomes[OUTCOME_OPEN_AT_END].count;
	json_t *object = json_pack(
		"{ss so so so so so so}", "source", report->scope.probed ? "probes" : "sockets",
		"spec", json_text(report->scope.probed ? capture->info.request : ""), "count",
		json_count(times->count), "clipped", json_count(clipped), "nested",
		json_count(report->nested), "mean_ns", json_count(times->mean_ns), "queued_ns",
		json_count(times->queued_ns));
	json_t *histogram = json_array();
	struct latency_range range;

	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		json_object_set_new(
			object, request_percentiles[i].key,
			json_count(latencies_percentile(times, request_percentiles[i].permille)));
	for (size_t at = 0; latencies_next_range(times, STEPS_PER_DOUBLING, &at, &range);)
		json_array_append_new(histogram,
				      json_pack("{so so so}", "from_ns", json_count(range.from_ns),
						"to_ns", json_count(range.to_ns), "count",
						json_count(range.count)));
	json_object_set_new(object, "histogram", histogram);
	json_object_set_new(object, "not_counted", json_uncounted(report));
	return object;
}

static json_t *json_scope(struct traffic *traffic, struct request_scope scope, size_t slowest_count)
{
	const struct view *view = traffic->view;
	_cleanup_(service_report_deinit) struct service_report report;
	json_t *labels = json_array(), *slowest = json_array();

	service_report_init(&report, traffic, scope, slowest_count);
	vec_for_each(label, &report.labels)
		json_array_append_new(
			labels,
			json_pack("{so so so so so so}", "label", json_text(label->text), "count",
				  json_count(label->count), "ns", json_count(label->total_ns),
				  "p50_ns", json_count(label->p50_ns), "p99_ns",
				  json_count(label->p99_ns), "max_ns", json_count(label->max_ns)));
	vec_for_each(group, &report.slowest)
		json_array_append_new(slowest, json_request(traffic, group));

	json_t *object = json_times(view->capture, &report);

	json_object_update_new(object,
			       json_pack("{so so so so so}", "labels", labels, "causes",
					 json_causes(view, &report.all.causes, NULL), "median",
					 json_group(view, &report.median, "tail_each_ns"), "tail",
					 json_group(view, &report.tail, "median_each_ns"),
					 "slowest", slowest));
	return object;
}

void json_add_requests(json_t *report, const struct view *view, size_t slowest_of_service)
{
	const struct capture *capture = view->capture;

	if (!requests_were_traced(capture))
		return;

	_cleanup_(traffic_destroyp) struct traffic *traffic = traffic_create(view);
	json_t *services = json_array();

	for (uint32_t id = 1; id < capture->services.count; id++) {
		const struct capture_service *service = &capture->services.items[id];
		const struct capture_process *process = &capture->processes.items[service->process];
		struct busy_service load = traffic_weigh(traffic, id);
		json_t *requests = json_scope(traffic, (struct request_scope){ .service = id },
					      slowest_of_service);
		const struct workers *workers = &traffic->model->workers[id];

		if (workers->threads.count)
			json_object_set_new(requests, "workers",
					    json_pack("{so sf sf}", "count",
						      json_count(workers->threads.count), "busy",
						      workers->busy, "queue_length",
						      workers->queue_length));
		json_array_append_new(
			services,
			json_with_container(
				json_pack("{so so so sb so}", "pid", json_count(process->pid),
					  "comm", json_text(process->comm), "listen",
					  json_text(service->listen), "internal",
					  load.ns > 0 && !load.outside, "requests", requests),
				process));
	}
	json_object_set_new(report, "requests",
			    json_scope(traffic, traffic_main_scope(traffic), SLOWEST_COUNT));
	json_object_set_new(report, "services", services);
}
