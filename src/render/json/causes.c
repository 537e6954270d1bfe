#include "render/json/causes.h"

#include <math.h>

#include "diagnose/request_times.h"
#include "diagnose/requests/branches.h"

/* A segment shorter than this part of its request is left out, which bounds a waterfall's size. */
enum {
	SEGMENT_DIVISOR = 500
};

static const char *const step_names[] = {
	[STEP_ROOT] = "request",      [STEP_QUEUE] = "queue",     [STEP_SHARED] = "event_loop",
	[STEP_HANDOVER] = "handover", [STEP_CALL] = "call",       [STEP_THREAD] = "thread",
	[STEP_WORKER] = "worker",     [STEP_PARKED] = "parked",   [STEP_CLIENT] = "client",
	[STEP_PEER] = "peer",         [STEP_TRANSIT] = "transit", [STEP_RETRANSMIT] = "retransmit",
	[STEP_UNSEEN] = "unseen",
};

json_t *json_count(uint64_t number)
{
	return json_integer((json_int_t)number);
}

json_t *json_thread(const struct capture *capture, uint32_t thread)
{
	return json_pack("{sI sI so}", "pid",
			 (json_int_t)capture_thread_process(capture, thread)->pid, "tid",
			 (json_int_t)capture->threads.items[thread].tid, "comm",
			 json_text(capture->threads.items[thread].comm));
}

static void set_place(json_t *object, struct source_place place)
{
	if (place.file)
		json_object_set_new(object, "source",
				    json_pack("{so so so}", "function", json_text(place.function),
					      "file", json_text(place.file), "line",
					      json_count(place.line)));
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

static json_t *json_branch(const struct capture *capture, const struct branch *branch)
{
	const struct chain_link *link = &branch->link;
	json_t *object = json_thread(capture, link->thread);

	json_object_update_new(
		object, json_pack("{so ss so so sf so}", "depth", json_count(branch->depth), "kind",
				  kind_name(link->kind), "resource", json_text(link->resource),
				  "request_ns", json_count(branch->request_ns), "share",
				  round(1000 * link->share) / 1000, "stack",
				  json_stack(capture, link->user_stack, link->kernel_stack)));
	set_place(object, branch->place);
	return object;
}

static json_t *json_cause(const struct view *view, const struct cause *cause)
{
	json_t *object = json_finding(view, &cause->finding);
	json_t *branches = json_array(), *via = json_array();

	vec_for_each(branch, &cause->branches)
		json_array_append_new(branches, json_branch(view->capture, branch));
	vec_for_each(address, &cause->via)
		json_array_append_new(via, json_text(*address));
	json_object_update_new(
		object,
		json_pack("{ss so so so so so so}", "type", step_names[cause->type], "request_ns",
			  json_count(cause->request_ns), "each_ns", json_count(cause->request_ns),
			  "own_ns", json_count(cause->request_ns - cause->queued_ns), "queued_ns",
			  json_count(cause->queued_ns), "via", via, "branches", branches));
	set_place(object, cause->place);
	if (cause->peer_pid)
		json_object_set_new(object, "peer_pid", json_count(cause->peer_pid));
	if (cause->blocker.request)
		json_object_set_new(object, "blocker",
				    json_blocker(view->capture, &cause->blocker));
	return object;
}

json_t *json_causes(const struct view *view, const cause_vec *causes, const char *other_key)
{
	json_t *array = json_array();

	vec_for_each(cause, causes) {
		json_t *object = json_cause(view, cause);

		if (other_key)
			json_object_set_new(object, other_key, json_count(cause->other_ns));
		json_array_append_new(array, object);
	}
	return array;
}

json_t *json_waterfall(const struct traffic *traffic, uint32_t request)
{
	const struct capture *capture = traffic->model->facts->capture;
	uint64_t least_ns =
		request_duration_ns(&traffic->model->requests.items[request]) / SEGMENT_DIVISOR;
	_cleanup_(ledger_deinit) struct ledger ledger;
	json_t *array = json_array();

	ledger_init_waterfall(&ledger, traffic->view, traffic->model, request);
	vec_for_each(segment, &ledger.segments) {
		const struct step *step = &ledger.steps.items[segment->step];

		if (segment->to_ns - segment->from_ns < least_ns || !segment->ns)
			continue;

		json_t *object = json_thread(capture, segment->thread);

		json_object_update_new(
			object,
			json_pack(
				"{so so so ss ss so sb so}", "start_ns",
				json_count(segment->from_ns), "ns",
				json_count(segment->to_ns - segment->from_ns), "depth",
				json_count(step->depth - 1), "type", step_names[step->key.type],
				"kind", kind_name(step->key.kind), "resource",
				json_text(step_resource(step)), "queued", step->queued, "stack",
				json_stack(capture, step->key.user_stack, step->key.kernel_stack)));
		json_array_append_new(array, object);
	}
	return array;
}
