#include "render/json/report.h"

#include "diagnose/summary.h"
#include "render/format.h"
#include "render/json/causes.h"
#include "render/json/requests.h"

static void add_threads(json_t *report, const struct view *view, const struct summary *summary)
{
	static const char *const keys[STATE_COUNT] = { "running_ns", "runnable_ns", "throttled_ns",
						       "blocked_ns" };
	json_t *threads = json_add_array(report, "threads");

	for (uint32_t id = 1; id < view->capture->threads.count; id++) {
		if (!view->selected[id])
			continue;

		const struct time_split *split = &summary->threads[id];
		json_t *thread = json_append_object(threads);

		json_set_thread(thread, view->capture, id);
		json_set_number(thread, "wall_ns", split->wall_ns);
		for (int state = 0; state < STATE_COUNT; state++)
			json_set_number(thread, keys[state], split->state_ns[state]);
		json_set_number(thread, "idle_ns", split->idle_ns);
	}
}

static void add_losses(json_t *report, const struct summary *summary)
{
	json_t *lost = json_object();

	json_object_set_new(report, "lost", lost);
	json_set_number(lost, "events", summary->lost_events);
	json_set_number(lost, "ns", summary->lost_ns);

	json_t *causes = json_add_array(lost, "causes");

	vec_for_each(loss, &summary->losses) {
		json_t *cause = json_append_object(causes);

		json_set_text(cause, "cause", loss->cause);
		json_set_text(cause, "cure", loss->cure);
		json_set_number(cause, "events", loss->events);
		json_set_number(cause, "ns", loss->lost_ns);
	}
}

static void add_raised(json_t *report, const struct capture *capture, const struct summary *summary)
{
	json_t *all = json_add_array(report, "raised");

	json_set_number(report, "common_threshold_ns", summary->common_threshold_ns);
	vec_for_each(raised, &summary->raised) {
		json_t *one = json_append_object(all);

		json_set_number(one, "pid", capture->processes.items[raised->process].pid);
		json_set_text(one, "comm", capture->processes.items[raised->process].comm);
		json_set_number(one, "threshold_ns", raised->threshold_ns);
		json_set_number(one, "cpu_period_ns", raised->cpu_period_ns);
	}
}

static void add_remarks(json_t *report, const struct view *view)
{
	json_t *notes = json_add_array(report, "notes"),
	       *presets = json_add_array(report, "presets");
	json_t *filters = json_add_array(report, "filters");

	for (size_t id = 1; id < view->capture->notes.count; id++)
		json_array_append_new(notes, json_text(view->capture->notes.items[id].text));
	vec_for_each(effect, &view->filters) {
		json_t *filter = json_append_object(filters);

		json_set_text(filter, "filter", effect->text);
		json_set_number(filter, "hidden_ns", effect->hidden_ns);
	}

	json_t *idle = json_object();

	json_object_set_new(report, "preset_idle_ns", idle);
	for (size_t i = 0; i < view->model->rules.presets.count; i++) {
		json_t *name = json_text(view->model->rules.presets.items[i]);

		json_set_number(idle, json_string_value(name), view->preset_idle_ns[i]);
		/* The last is the one that is always in force. */
		if (i + 1 < view->model->rules.presets.count)
			json_array_append(presets, name);
		json_decref(name);
	}
}

json_t *json_report(const struct view *view, const struct findings *findings,
		    size_t slowest_of_service)
{
	const struct capture_info *info = &view->capture->info;
	_cleanup_(summary_deinit) struct summary summary = {};
	json_t *report = json_object();

	summary_init(&summary, view);
	json_set_number(report, "schema", 1);
	json_set_text(report, "target", info->target);
	json_set_text(report, "hostname", info->hostname);
	json_set_number(report, "start_unix_ns", info->start_unix_ns);
	json_set_number(report, "window_ns", info->window_ns);
	json_set_number(report, "since_ns", view->since_ns);
	json_set_number(report, "until_ns", view->until_ns);
	json_set_flag(report, "complete", info->complete);
	json_set_number(report, "threshold_ns", summary.max_threshold_ns);
	add_raised(report, view->capture, &summary);
	json_set_number(report, "idle_ns", findings->idle_ns);
	json_set_flag(report, "healthy", findings_are_healthy(findings));
	if (findings->elapsed_ns)
		json_set_number(report, "elapsed_ns", findings->elapsed_ns);
	add_losses(report, &summary);
	add_remarks(report, view);
	json_object_set_new(report, "findings", json_findings(view, findings));
	json_add_requests(report, view, slowest_of_service);
	add_threads(report, view, &summary);
	return report;
}

static struct error *write_json(const struct render_input *input, FILE *out)
{
	_cleanup_(diagnosis_destroyp) struct findings *findings = render_findings(input);
	_cleanup_(json_decrefp) json_t *report =
		json_report(input->view, findings, JSON_SLOWEST_OF_SERVICE);

	json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(3));
	fputc('\n', out);
	return NULL;
}

static const struct format json_format = {
	.name = "json", .has_requests_first = true, .endings = { ".json" }, .write = write_json
};
REGISTER(formats, json_format);
