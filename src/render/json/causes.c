#include "render/json/causes.h"

#include <math.h>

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
	const struct capture_process *process = capture_thread_process(capture, thread);

	return json_with_container(json_pack("{sI sI so}", "pid", (json_int_t)process->pid, "tid",
					     (json_int_t)capture->threads.items[thread].tid, "comm",
					     json_text(capture->threads.items[thread].comm)),
				   process);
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

static json_t *json_cause(const struct view *view, const struct finding *finding,
			  const struct cause *cause)
{
	json_t *object = json_finding(view, finding), *via = json_array();

	vec_for_each(address, &cause->via)
		json_array_append_new(via, json_text(*address));
	json_object_update_new(object,
			       json_pack("{ss so so so so so}", "type", step_names[cause->type],
					 "request_ns", json_count(cause->request_ns), "each_ns",
					 json_count(cause->request_ns), "own_ns",
					 json_count(cause->request_ns - cause->queued_ns),
					 "queued_ns", json_count(cause->queued_ns), "via", via));
	if (cause->stall_ns)
		json_set_number(object, "stall_ns", cause->stall_ns);
	if (cause->peer_pid)
		json_set_number(object, "peer_pid", cause->peer_pid);
	if (cause->blocker.request)
		json_object_set_new(object, "blocker",
				    json_blocker(view->capture, &cause->blocker));
	return object;
}

json_t *json_findings(const struct view *view, const struct findings *findings)
{
	json_t *array = json_array();

	vec_for_each(finding, &findings->ranked) {
		json_t *object = finding->cause ? json_cause(view, finding, finding->cause)
						: json_finding(view, finding);

		if (findings->requests)
			json_set_number(object, "request_ns", finding->request_ns);
		if (findings->elapsed_ns)
			json_set_number(object, "critical_ns", finding->critical_ns);
		json_array_append_new(array, object);
	}
	return array;
}

json_t *json_causes(const struct view *view, const cause_vec *causes, const char *other_key)
{
	json_t *array = json_array();

	vec_for_each(cause, causes) {
		json_t *object = json_cause(view, &cause->finding, cause);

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

		struct source_place place =
			source_place_of(traffic->view->model, step->key.user_stack);

		json_set_text(object, "function", place.function);
		json_set_place(object, place);
		json_array_append_new(array, object);
	}
	return array;
}
