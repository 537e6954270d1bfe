#include "render/json/json.h"

#include <math.h>

#include "base/escape.h"

json_t *json_text(const char *raw)
{
	_cleanup_free_ char *safe = escape_copy(raw, ESCAPE_TEXT);

	return json_string(safe);
}

void json_set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer((json_int_t)number));
}

void json_set_text(json_t *object, const char *key, const char *raw)
{
	json_object_set_new(object, key, json_text(raw));
}

static void set_text_if_any(json_t *object, const char *key, const char *raw)
{
	if (raw && *raw)
		json_set_text(object, key, raw);
}

void json_set_flag(json_t *object, const char *key, bool flag)
{
	json_object_set_new(object, key, json_boolean(flag));
}

json_t *json_add_array(json_t *object, const char *key)
{
	json_t *array = json_array();

	json_object_set_new(object, key, array);
	return array;
}

json_t *json_append_object(json_t *array)
{
	json_t *object = json_object();

	json_array_append_new(array, object);
	return object;
}

json_t *json_stack(const struct capture *capture, uint32_t user_stack, uint32_t kernel_stack)
{
	const uint32_t stacks[] = { user_stack, kernel_stack };
	uint32_t frames[CAPTURE_MAX_DEPTH];
	json_t *names = json_array();

	for (size_t part = 0; part < ARRAY_SIZE(stacks); part++) {
		size_t depth = capture_stack_frames(capture, stacks[part], frames);

		for (size_t i = 0; i < depth; i++)
			json_array_append_new(names,
					      json_text(capture->frames.items[frames[i]].name));
	}
	return names;
}

json_t *json_with_container(json_t *object, const struct capture_process *process)
{
	const char *const names[][2] = {
		{ "container", process->container },
		{ "container_id", process->container_id },
		{ "pod", process->pod },
		{ "namespace", process->namespace },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (*names[i][1])
			json_set_text(object, names[i][0], names[i][1]);
	return object;
}

void json_set_thread(json_t *object, const struct capture *capture, uint32_t thread)
{
	json_set_number(object, "pid", capture_thread_process(capture, thread)->pid);
	json_set_number(object, "tid", capture->threads.items[thread].tid);
	json_set_text(object, "comm", thread ? capture->threads.items[thread].comm : "[interrupt]");
	json_with_container(object, capture_thread_process(capture, thread));
}

static void set_link(json_t *object, const struct view *view, const struct chain_link *link)
{
	json_set_thread(object, view->capture, link->thread);
	json_set_text(object, "kind", kind_name(link->kind));
	json_set_text(object, "resource", link->resource);
	json_set_text(object, "operation", operation_name(link->operation));
	json_set_text(object, "function", model_function(view->model, link->user_stack));
	json_set_number(object, "threads", link->thread_count);
	json_object_set_new(object, "share", json_real(round(1000 * link->share) / 1000));
	json_set_flag(object, "idle", link->idle);
	set_text_if_any(object, "doubt", link->doubt);
	json_object_set_new(object, "stack",
			    json_stack(view->capture, link->user_stack, link->kernel_stack));
	json_object_set_new(object, "wake_stack", json_stack(view->capture, link->wake_stack, 0));
}

void json_set_place(json_t *object, struct source_place place)
{
	if (place.file)
		json_object_set_new(object, "source",
				    json_pack("{so so sI}", "function", json_text(place.function),
					      "file", json_text(place.file), "line",
					      (json_int_t)place.line));
}

static void add_branches(json_t *object, const struct view *view, const struct finding *finding)
{
	json_t *branches = json_add_array(object, "branches");

	vec_for_each(branch, &finding->branches) {
		json_t *entry = json_append_object(branches);

		set_link(entry, view, &branch->link);
		json_set_number(entry, "depth", branch->depth);
		json_set_number(entry, "ns", (uint64_t)(branch->share * (double)finding->total_ns));
		if (finding->request_ns)
			json_set_number(entry, "request_ns",
					(uint64_t)(branch->share * (double)finding->request_ns));
		json_set_place(entry, branch->place);
	}
}

static void set_prediction(json_t *object, const struct prediction *predicted)
{
	if (!predicted->figure)
		return;

	json_t *figures = json_object();

	json_object_set_new(object, "predicted", figures);
	json_set_number(figures, predicted->figure == PREDICTED_MEAN ? "mean_ns" : "elapsed_ns",
			predicted->ns);
	set_text_if_any(figures, "next_limit", predicted->limit);
}

static void set_finding(json_t *object, const struct view *view, const struct finding *finding)
{
	json_set_text(object, "kind", kind_name(finding->kind));
	json_set_text(object, "resource", finding->resource);
	json_set_text(object, "operation", operation_name(finding->operation));
	json_set_text(object, "function", finding->function);
	json_set_text(object, "severity", severity_name(finding->severity));
	json_set_number(object, "ns", finding->total_ns);
	json_set_number(object, "count", finding->count);
	json_set_number(object, "p50_ns", finding->p50_ns);
	json_set_number(object, "p99_ns", finding->p99_ns);
	json_set_number(object, "max_ns", finding->max_ns);
	json_set_thread(object, view->capture, finding->thread);
	json_set_number(object, "threads", finding->thread_count);
	if (finding->task_count) {
		json_set_number(object, "goroutines", finding->task_count);
		json_set_number(object, "tasks", finding->task_count);
	}
	json_set_number(object, "resources", finding->resource_count);
	json_set_flag(object, "clipped", finding->clipped_start || finding->clipped_end);
	json_set_flag(object, "idle", finding->idle);
	json_set_flag(object, "maybe_idle", finding->reason == REASON_UNSURE);
	set_text_if_any(object, "idle_reason", reason_text(finding->reason));
	if (finding->cause_of)
		json_set_number(object, "cause_of", finding->cause_of - 1);
	json_set_text(object, "advice", finding->advice);
	set_text_if_any(
		object, "command_line",
		capture_thread_process(view->capture, finding->critical_thread ?: finding->thread)
			->command_line);
	set_prediction(object, &finding->predicted);
	json_object_set_new(object, "stack",
			    json_stack(view->capture, finding->user_stack, finding->kernel_stack));

	json_t *others = json_add_array(object, "other_callers"),
	       *chain = json_add_array(object, "chain");

	vec_for_each(caller, &finding->other_callers) {
		json_t *other = json_append_object(others);

		json_set_number(other, "ns", caller->total_ns);
		json_object_set_new(other, "stack",
				    json_stack(view->capture, caller->user_stack, 0));
	}
	vec_for_each(link, &finding->chain)
		set_link(json_append_object(chain), view, link);
	add_branches(object, view, finding);
	json_set_place(object, source_place_of(view->model, finding->user_stack));
	set_text_if_any(object, "ended_by", finding->ended_by);
	set_text_if_any(object, "chain_gap", finding->chain_gap);
}

json_t *json_finding(const struct view *view, const struct finding *finding)
{
	json_t *object = json_object();

	set_finding(object, view, finding);
	return object;
}
