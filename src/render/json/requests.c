/* docs/reference/requests.md has the keys. */
#include "diagnose/requests.h"
#include "render/json/requests.h"

enum {
	SLOWEST_COUNT = 10,
	STEPS_PER_DOUBLING = 4,
};

static json_t *json_number(uint64_t number)
{
	return json_integer((json_int_t)number);
}

static json_t *json_thread(const struct capture *capture, uint32_t thread)
{
	return json_pack("{sI sI so}", "pid",
			 (json_int_t)capture_thread_process(capture, thread)->pid, "tid",
			 (json_int_t)capture->threads.items[thread].tid, "comm",
			 json_text(capture->threads.items[thread].comm));
}

static json_t *json_blocker(const struct capture *capture, const struct blocker *blocker)
{
	json_t *object = json_thread(capture, blocker->thread), *earlier = json_array();

	for (size_t i = 0; i < blocker->earlier_count; i++)
		json_array_append_new(earlier,
				      json_text(request_text(capture, blocker->earlier[i])));
	json_object_update_new(object, json_pack("{so sb so}", "label",
						 json_text(request_text(capture, blocker->request)),
						 "idle", blocker->idle, "earlier", earlier));
	return object;
}

static json_t *json_group(const struct view *view, const struct request_group *group,
			  const char *other_key)
{
	static const char *const keys[STATE_COUNT] = { "running_ns", "runnable_ns", "throttled_ns",
						       "blocked_ns" };
	json_t *findings = json_findings(view, group->findings);
	json_t *object = json_pack("{so so sb}", "count", json_number(group->ids.count), "ns",
				   json_number(group->total_ns), "estimated", group->estimated);

	for (int state = 0; state < STATE_COUNT; state++)
		json_object_set_new(object, keys[state], json_number(group->state_ns[state]));
	for (size_t i = 0; i < json_array_size(findings); i++) {
		const struct request_part *part = &group->parts[i];
		json_t *finding = json_array_get(findings, i);

		json_object_set_new(finding, "each_ns", json_number(part->each_ns));
		if (other_key)
			json_object_set_new(finding, other_key, json_number(part->other_ns));
		if (part->blocker.request)
			json_object_set_new(finding, "blocker",
					    json_blocker(view->capture, &part->blocker));
	}
	json_object_set_new(object, "findings", findings);
	return object;
}

static json_t *json_request(const struct view *view, const struct request_group *group)
{
	const struct capture_request *request = request_row(view->capture, *group->ids.ids);
	json_t *object = json_pack("{so so sb}", "label",
				   json_text(request_text(view->capture, *group->ids.ids)),
				   "start_ns", json_number(request->start_ns), "clipped",
				   request->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END));

	if (request->task)
		json_object_set_new(object, "goroutine", json_number(request->task));
	json_object_update_new(object, json_thread(view->capture, request->thread));
	json_object_update_new(object, json_group(view, group, NULL));
	json_object_del(object, "count");
	return object;
}

static json_t *json_times(const struct request_times *times)
{
	json_t *object =
		json_pack("{so so so so}", "spec", json_text(times->capture->info.request), "count",
			  json_number(times->whole.count), "clipped",
			  json_number(times->clipped.count), "nested", json_number(times->nested));
	json_t *histogram = json_array();
	struct latency_bucket bucket;

	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		json_object_set_new(
			object, request_percentiles[i].key,
			json_number(request_percentile(times->capture, request_times_all(times),
						       request_percentiles[i].permille)));
	for (size_t at = 0; request_next_bucket(times, STEPS_PER_DOUBLING, &at, &bucket);)
		json_array_append_new(histogram, json_pack("{so so so}", "from_ns",
							   json_number(bucket.from_ns), "to_ns",
							   json_number(bucket.to_ns), "count",
							   json_number(bucket.count)));
	json_object_set_new(object, "histogram", histogram);
	return object;
}

void json_add_requests(json_t *report, const struct view *view)
{
	if (!requests_were_timed(view->capture))
		return;

	_cleanup_(requests_deinit) struct requests requests;
	json_t *labels = json_array(), *slowest = json_array();

	requests_init(&requests, view, SLOWEST_COUNT);
	vec_for_each(label, &requests.labels)
		json_array_append_new(labels, json_pack("{so so so so so so}", "label",
							json_text(label->text), "count",
							json_number(label->count), "ns",
							json_number(label->total_ns), "p50_ns",
							json_number(label->p50_ns), "p99_ns",
							json_number(label->p99_ns), "max_ns",
							json_number(label->max_ns)));
	vec_for_each(group, &requests.slowest)
		json_array_append_new(slowest, json_request(view, group));

	json_t *object = json_times(&requests.times);

	json_object_update_new(object,
			       json_pack("{so so so so}", "labels", labels, "median",
					 json_group(view, &requests.median, "tail_each_ns"), "tail",
					 json_group(view, &requests.tail, "median_each_ns"),
					 "slowest", slowest));
	json_object_set_new(report, "requests", object);
}
