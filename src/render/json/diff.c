/* `wallprof diff --format json`. docs/reference/exports.md has the keys. */
#include <math.h>

#include "render/diff.h"
#include "render/json/json.h"

static json_int_t whole(double ns)
{
	return llround(fmax(fmin(ns, 0x1p62), -0x1p62));
}

static json_t *json_figure(const struct comparison *figure, enum side side)
{
	return figure->unmeasured[side] ? json_null() : json_integer(whole(figure->ns[side]));
}

static json_t *json_side(const struct diff_input *input, enum side which)
{
	const struct diff_side *side = &input->diff->sides[which];
	const struct comparison *states = input->diff->states;
	json_int_t lost_events = 0;

	vec_for_each(loss, &side->view->capture->losses)
		lost_events += (json_int_t)loss->events;
	return json_pack("{s:o, s:o, s:I, s:f, s:o, s:o, s:o, s:o, s:o, s:I}", "file",
			 json_text(input->paths[which]), "target",
			 json_text(side->view->capture->info.target), "window_ns",
			 (json_int_t)side->length_ns, "scale", input->diff->noise.scale[which],
			 "running_ns", json_figure(&states[STATE_RUNNING], which), "runnable_ns",
			 json_figure(&states[STATE_RUNNABLE], which), "throttled_ns",
			 json_figure(&states[STATE_THROTTLED], which), "blocked_ns",
			 json_figure(&states[STATE_BLOCKED], which), "idle_ns",
			 json_figure(&states[DIFF_STATE_IDLE], which), "lost_events", lost_events);
}

static json_t *json_known(bool known, json_int_t ns)
{
	return known ? json_integer(ns) : json_null();
}

static json_t *json_comparison(const struct comparison *time)
{
	bool compared = time->change != CHANGE_UNMEASURED;
	json_t *percent = compared && time->ns[BEFORE] > 0
				  ? json_real(100 * comparison_delta_ns(time) / time->ns[BEFORE])
				  : json_null();

	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:b}", "change",
			 change_name(time->change), "before_ns", json_figure(time, BEFORE),
			 "after_ns", json_figure(time, AFTER), "delta_ns",
			 json_known(compared, whole(time->ns[AFTER]) - whole(time->ns[BEFORE])),
			 "percent", percent, "noise_ns",
			 json_known(compared, whole(time->noise_ns)), "before_spread_ns",
			 json_known(compared, whole(time->spread_ns[BEFORE])), "after_spread_ns",
			 json_known(compared, whole(time->spread_ns[AFTER])), "unclear",
			 time->unclear, "more_work", time->more_work, "regression", time->fails);
}

static json_t *json_p99(const struct finding *finding)
{
	/* Samples of a CPU or of tasks time no waits. */
	return finding && finding->p99_ns ? json_integer((json_int_t)finding->p99_ns) : json_null();
}

static json_t *json_row(const struct diff *diff, const struct diff_row *row)
{
	const struct finding *finding = diff_row_finding(row);
	const struct capture *capture = diff->sides[diff_row_side(row)].view->capture;
	json_t *object = json_pack("{s:s, s:o, s:b}", "kind", kind_name(finding->kind), "resource",
				   json_text(finding->resource), "idle", finding->idle);

	json_object_update_new(object, json_comparison(&row->time));
	json_object_set_new(object, "before_p99_ns", json_p99(row->heaviest[BEFORE]));
	json_object_set_new(object, "after_p99_ns", json_p99(row->heaviest[AFTER]));
	json_object_set_new(object, "typical_wait",
			    row->wait_length.change == CHANGE_UNMEASURED
				    ? json_null()
				    : json_comparison(&row->wait_length));
	json_object_set_new(object, "stack",
			    json_stack(capture, finding->user_stack, finding->kernel_stack));
	return object;
}

static json_t *json_cause(const struct diff_service *service, const struct diff_cause *pair)
{
	enum side side = diff_cause_side(pair);
	const struct finding *finding = &pair->heaviest[side]->finding;
	json_t *object = json_pack("{s:s, s:o, s:o}", "kind", kind_name(finding->kind), "resource",
				   json_text(finding->resource), "function",
				   json_text(pair->heaviest[side]->place.function));

	json_object_update_new(object, json_comparison(&pair->time));
	json_object_set_new(object, "stack",
			    json_stack(service->sides[side].traffic->view->capture,
				       finding->user_stack, finding->kernel_stack));
	return object;
}

static json_t *json_requests(const struct diff_service *service)
{
	json_t *requests = json_object(), *percentiles = json_object();

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		json_t *figures =
			json_pack("{s:o, s:o}", "count",
				  json_known(service->timed[side],
					     (json_int_t)diff_service_count(service, side)),
				  "mean_ns", json_figure(&service->mean, side));

		for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
			json_object_set_new(figures, request_percentiles[i].key,
					    json_figure(&service->percentiles[i], side));
		json_object_set_new(requests, side_name(side), figures);
	}
	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		json_object_set_new(percentiles, request_percentiles[i].name,
				    json_comparison(&service->percentiles[i]));
	json_object_set_new(requests, "mean", json_comparison(&service->mean));
	json_object_set_new(requests, "percentiles", percentiles);

	json_t *causes = json_add_array(requests, "causes");

	vec_for_each(cause, &service->causes)
		json_array_append_new(causes, json_cause(service, cause));
	return requests;
}

static json_t *json_socket(const struct diff_service *service, enum side side)
{
	const struct capture_service *socket = diff_service_socket(service, side);

	if (!socket)
		return json_null();

	const struct capture_process *process =
		&service->sides[side].traffic->view->capture->processes.items[socket->process];

	return json_pack("{s:I, s:o, s:o}", "pid", (json_int_t)process->pid, "comm",
			 json_text(process->comm), "listen", json_text(socket->listen));
}

static void add_requests(json_t *report, const struct diff *diff)
{
	json_object_set_new(report, "requests", json_requests(&diff->requests));

	json_t *services = json_add_array(report, "services");

	vec_for_each(service, &diff->services)
		json_array_append_new(services, json_pack("{s:o, s:o, s:o}", "before",
							  json_socket(service, BEFORE), "after",
							  json_socket(service, AFTER), "requests",
							  json_requests(service)));
}

static json_t *json_states(const struct diff *diff)
{
	json_t *states = json_object();

	for (size_t state = 0; state < DIFF_STATE_COUNT; state++)
		json_object_set_new(states, diff_state_name(state),
				    json_comparison(&diff->states[state]));
	return states;
}

void diff_write_json(const struct diff_input *input, FILE *out)
{
	const struct diff *diff = input->diff;
	json_t *rows = json_array();

	vec_for_each(row, &diff->rows)
		json_array_append_new(rows, json_row(diff, row));

	json_auto_t *report = json_pack("{s:i, s:o, s:o, s:o, s:o}", "schema", 1, "before",
					json_side(input, BEFORE), "after", json_side(input, AFTER),
					"total", json_comparison(&diff->total), "findings", rows);

	json_object_set_new(report, "states", json_states(diff));
	if (diff_has_requests(diff))
		add_requests(report, diff);
	if (diff->options->has_gate)
		json_object_set_new(report, "gate",
				    json_pack("{s:f, s:b}", "fail_above_percent",
					      diff->options->fail_above_percent, "failed",
					      diff->failures > 0));
	json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
	fputc('\n', out);
}
