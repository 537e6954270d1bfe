#include "render/json/json.h"

#include <math.h>

#include "base/escape.h"
#include "diagnose/summary.h"
#include "render/format.h"
#include "render/requests.h"

json_t *json_text(const char *raw)
{
	_cleanup_free_ char *safe = escape_copy(raw, ESCAPE_TEXT);

	return json_string(safe);
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer((json_int_t)number));
}

static void set_text(json_t *object, const char *key, const char *raw)
{
	json_object_set_new(object, key, json_text(raw));
}

static void set_text_if_any(json_t *object, const char *key, const char *raw)
{
	if (raw && *raw)
		set_text(object, key, raw);
}

static void set_flag(json_t *object, const char *key, bool flag)
{
	json_object_set_new(object, key, json_boolean(flag));
}

/* Adds an empty array to the object, which owns it. */
static json_t *add_array(json_t *object, const char *key)
{
	json_t *array = json_array();

	json_object_set_new(object, key, array);
	return array;
}

static json_t *append_object(json_t *array)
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

static void set_thread(json_t *object, const struct capture *capture, uint32_t thread)
{
	set_number(object, "pid", capture_thread_process(capture, thread)->pid);
	set_number(object, "tid", capture->threads.items[thread].tid);
	set_text(object, "comm", thread ? capture->threads.items[thread].comm : "[interrupt]");
}

static void set_link(json_t *object, const struct view *view, const struct chain_link *link)
{
	set_thread(object, view->capture, link->thread);
	set_text(object, "kind", kind_name(link->kind));
	set_text(object, "resource", link->resource);
	set_text(object, "operation", operation_name(link->operation));
	set_text(object, "function", view_function(view, link->user_stack));
	set_number(object, "threads", link->thread_count);
	json_object_set_new(object, "share", json_real(round(1000 * link->share) / 1000));
	set_flag(object, "idle", link->idle);
	set_text_if_any(object, "doubt", link->doubt);
	json_object_set_new(object, "stack",
			    json_stack(view->capture, link->user_stack, link->kernel_stack));
	json_object_set_new(object, "wake_stack", json_stack(view->capture, link->wake_stack, 0));
}

static void set_finding(json_t *object, const struct view *view, const struct finding *finding)
{
	set_text(object, "kind", kind_name(finding->kind));
	set_text(object, "resource", finding->resource);
	set_text(object, "operation", operation_name(finding->operation));
	set_text(object, "function", finding->function);
	set_text(object, "severity", severity_name(finding->severity));
	set_number(object, "ns", finding->total_ns);
	set_number(object, "count", finding->count);
	set_number(object, "p50_ns", finding->p50_ns);
	set_number(object, "p99_ns", finding->p99_ns);
	set_number(object, "max_ns", finding->max_ns);
	set_thread(object, view->capture, finding->thread);
	set_number(object, "threads", finding->thread_count);
	if (finding->task_count)
		set_number(object, "goroutines", finding->task_count);
	set_number(object, "resources", finding->resource_count);
	set_flag(object, "clipped", finding->clipped_start || finding->clipped_end);
	set_flag(object, "idle", finding->idle);
	set_flag(object, "maybe_idle", finding->reason == REASON_UNSURE);
	set_text_if_any(object, "idle_reason", reason_text(finding->reason));
	if (finding->cause_of)
		set_number(object, "cause_of", finding->cause_of - 1);
	set_text(object, "advice", finding->advice);
	json_object_set_new(object, "stack",
			    json_stack(view->capture, finding->user_stack, finding->kernel_stack));

	json_t *others = add_array(object, "other_callers"), *chain = add_array(object, "chain");

	vec_for_each(caller, &finding->other_callers) {
		json_t *other = append_object(others);

		set_number(other, "ns", caller->total_ns);
		json_object_set_new(other, "stack",
				    json_stack(view->capture, caller->user_stack, 0));
	}
	vec_for_each(link, &finding->chain)
		set_link(append_object(chain), view, link);
	set_text_if_any(object, "ended_by", finding->ended_by);
	set_text_if_any(object, "chain_gap", finding->chain_gap);
}

json_t *json_findings(const struct view *view, const struct findings *findings)
{
	json_t *array = json_array();

	vec_for_each(finding, &findings->ranked)
		set_finding(append_object(array), view, finding);
	return array;
}

static void add_threads(json_t *report, const struct view *view, const struct summary *summary)
{
	static const char *const keys[STATE_COUNT] = { "running_ns", "runnable_ns", "throttled_ns",
						       "blocked_ns" };
	json_t *threads = add_array(report, "threads");

	for (uint32_t id = 1; id < view->capture->threads.count; id++) {
		if (!view->selected[id])
			continue;

		const struct time_split *split = &summary->threads[id];
		json_t *thread = append_object(threads);

		set_thread(thread, view->capture, id);
		set_number(thread, "wall_ns", split->wall_ns);
		for (int state = 0; state < STATE_COUNT; state++)
			set_number(thread, keys[state], split->state_ns[state]);
		set_number(thread, "idle_ns", split->idle_ns);
	}
}

static void add_losses(json_t *report, const struct summary *summary)
{
	json_t *lost = json_object();

	json_object_set_new(report, "lost", lost);
	set_number(lost, "events", summary->lost_events);
	set_number(lost, "ns", summary->lost_ns);

	json_t *causes = add_array(lost, "causes");

	vec_for_each(loss, &summary->losses) {
		json_t *cause = append_object(causes);

		set_text(cause, "cause", loss->cause);
		set_text(cause, "cure", loss->cure);
		set_number(cause, "events", loss->events);
		set_number(cause, "ns", loss->lost_ns);
	}
}

static void add_remarks(json_t *report, const struct view *view)
{
	json_t *notes = add_array(report, "notes"), *presets = add_array(report, "presets");
	json_t *filters = add_array(report, "filters");

	for (size_t id = 1; id < view->capture->notes.count; id++)
		json_array_append_new(notes, json_text(view->capture->notes.items[id].text));
	vec_for_each(effect, &view->filters) {
		json_t *filter = append_object(filters);

		set_text(filter, "filter", effect->text);
		set_number(filter, "hidden_ns", effect->hidden_ns);
	}

	json_t *idle = json_object();

	json_object_set_new(report, "preset_idle_ns", idle);
	for (size_t i = 0; i < view->rules.presets.count; i++) {
		json_t *name = json_text(view->rules.presets.items[i]);

		set_number(idle, json_string_value(name), view->preset_idle_ns[i]);
		/* The last is the one that is always in force. */
		if (i + 1 < view->rules.presets.count)
			json_array_append(presets, name);
		json_decref(name);
	}
}

json_t *json_report(const struct view *view, const struct findings *findings)
{
	const struct capture_info *info = &view->capture->info;
	_cleanup_(summary_deinit) struct summary summary = {};
	json_t *report = json_object();

	summary_init(&summary, view);
	set_number(report, "schema", 1);
	set_text(report, "target", info->target);
	set_text(report, "hostname", info->hostname);
	set_number(report, "start_unix_ns", info->start_unix_ns);
	set_number(report, "window_ns", info->window_ns);
	set_number(report, "since_ns", view->since_ns);
	set_number(report, "until_ns", view->until_ns);
	set_flag(report, "complete", info->complete);
	set_number(report, "threshold_ns", summary.max_threshold_ns);
	set_number(report, "idle_ns", findings->idle_ns);
	add_losses(report, &summary);
	add_remarks(report, view);
	json_object_set_new(report, "findings", json_findings(view, findings));
	json_add_requests(report, view);
	add_threads(report, view, &summary);
	return report;
}

static struct error *write_json(const struct render_input *input, FILE *out)
{
	_cleanup_(findings_destroyp) struct findings *findings = render_findings(input);
	_cleanup_(json_decrefp) json_t *report = json_report(input->view, findings);

	json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(3));
	fputc('\n', out);
	return NULL;
}

static const struct format json_format = { .name = "json",
					   .endings = { ".json" },
					   .write = write_json };
REGISTER(formats, json_format);
