#include "diagnose/judge/judge.h"

#include <sys/param.h>

#include "base/units.h"
#include "diagnose/command/critical_path.h"
#include "diagnose/filter.h"
#include "diagnose/judge/idle.h"
#include "model/build.h"

enum {
	/* Below this part of the window spent on anything else, a process only waits. */
	ONLY_WAITS_DIVISOR = 100,
	/* Among more processes than this, those that only wait would bury those that work. */
	FEW_PROCESSES = 16,
	/* A process that others woke so often is serving them, however little that takes. */
	SERVING_WAKES = 8,
};

struct error *view_options_check(const struct view_options *options)
{
	_cleanup_(rules_deinit) struct rules rules = {};

	TRY(filter_check(options));
	return rules_load(&rules, NULL, options->presets.items, options->presets.count);
}

static struct error *set_range(struct view *view, const struct view_options *options)
{
	uint64_t window_ns = view->capture->info.window_ns;

	if (options->since_ns && options->since_ns >= window_ns)
		return error_hint(error_usage("--since %s is past the end of the recording",
					      format_duration(options->since_ns).text),
				  "times count from its start, and it lasted %s",
				  format_duration(window_ns).text);
	view->since_ns = options->since_ns;
	view->until_ns =
		options->until_ns && options->until_ns < window_ns ? options->until_ns : window_ns;
	view->ranged = view->since_ns || view->until_ns < window_ns;
	return NULL;
}

struct activity {
	uint64_t work_ns, harm_ns, wakes;
	uint64_t unsampled_ns; /* of its time on a CPU, by the ledger */
	bool works, present,
		unexplained; /* the latter: it has an idle wait that no preset vouches for */
};

/* One sample may stand for far more than the process ran. */
static uint64_t work_of(const struct view *view, uint32_t id, struct activity *process)
{
	uint64_t ns = view_weight_ns(view, id);

	if (view->model->events[id].kind == KIND_CPU) {
		ns = MIN(ns, process->unsampled_ns);
		process->unsampled_ns -= ns;
	}
	return ns;
}

/* A hung process looks idle, and an empty report would not help with it. */
static void show_processes_that_only_wait(struct view *view)
{
	const struct capture *capture = view->capture;
	_cleanup_free_ struct activity *processes =
		xcalloc(capture->processes.count, sizeof(*processes));
	uint64_t little_ns = (view->until_ns - view->since_ns) / ONLY_WAITS_DIVISOR;
	size_t present = 0;
	bool any_works = false;

	vec_for_each(thread, &capture->threads)
		processes[thread->process].unsampled_ns += thread->state_ns[STATE_RUNNING];
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct event_class *class = &view->model->events[id];
		const struct judgement *judged = &view->events[id];
		const struct capture_event *event = &capture->events.items[id];
		struct activity *process =
			&processes[capture->threads.items[event->thread].process];

		if (judged->verdict > VERDICT_IDLE)
			continue;
		present += !process->present;
		process->present = true;
		process->unexplained |= judged->idle && judged->reason != REASON_PRESET;
		/* The wait for a CPU after each wake-up is the machine's doing, not work. */
		if (!judged->idle && class->kind != KIND_RUNQUEUE)
			process->work_ns += work_of(view, id, process);
		if (judged->reason == REASON_HARMFUL && event->state == STATE_BLOCKED)
			process->harm_ns += view_weight_ns(view, id);
		if (judged->idle &&
		    (event->wake_source == WAKE_THREAD || event->wake_source == WAKE_INTERRUPT))
			process->wakes++;
		process->works = process->work_ns > little_ns || process->wakes >= SERVING_WAKES;
		any_works |= process->works;
	}
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct activity *process =
			&processes[capture->threads.items[capture->events.items[id].thread]
					   .process];

		/* Where it is the only waiting that a program does, a sleep is what one looks for.
		 */
		bool only_sleeps = view->events[id].reason == REASON_TIMER &&
				   view->model->events[id].kind == KIND_SLEEP &&
				   !is_of_task(view, id) && process->harm_ns <= little_ns &&
				   process->wakes < SERVING_WAKES && present <= FEW_PROCESSES;
		bool only_waits =
			!process->works &&
			(!any_works || (process->unexplained && present <= FEW_PROCESSES));

		if (view->events[id].verdict == VERDICT_IDLE && (only_sleeps || only_waits))
			view->events[id].verdict = VERDICT_SHOWN;
	}
}

static void set_idle_aside(struct view *view)
{
	view->preset_idle_ns =
		xcalloc(view->model->rules.presets.count, sizeof(*view->preset_idle_ns));
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		struct judgement *judged = &view->events[id];

		if (!judged->idle || judged->verdict != VERDICT_SHOWN)
			continue;
		if (judged->reason == REASON_PRESET)
			view->preset_idle_ns[idle_rule(view, id)->preset] +=
				view_weight_ns(view, id);
		if (!view->show_idle)
			judged->verdict = VERDICT_IDLE;
	}
	show_processes_that_only_wait(view);
}

/* The command's exit waited for these. */
static void judge_critical_path(struct view *view)
{
	const struct critical_path *path = view->critical_path = critical_path_create(view->model);

	if (!path)
		return;
	view->command_process = view->capture->threads.items[path->graph.last_thread].process;
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		if (!path->event_ns[id])
			continue;
		view->events[id].idle = false;
		view->events[id].reason = REASON_HARMFUL;
	}
}

struct error *view_create(const struct capture *capture, const struct view_options *options,
			  struct view **out)
{
	_cleanup_(view_destroyp) struct view *view = xcalloc(1, sizeof(*view));
	_cleanup_(regex_list_deinit) regex_list hidden = {};
	struct model *model = NULL;

	view->capture = capture;
	view->show_idle = options->show_idle;
	TRY(filter_check(options));
	TRY(set_range(view, options));
	TRY(regex_list_compile(&hidden, "--exclude", &options->exclude));
	TRY(model_create(capture, &options->presets, &hidden, &model));

	view->model = model;
	view->events = xcalloc(capture->events.count, sizeof(*view->events));
	idle_judge(view);
	judge_critical_path(view);
	TRY(filter_apply(view, options));
	set_idle_aside(view);
	view->capture = model->capture;
	*out = take_ptr(&view);
	return NULL;
}

void view_destroy(struct view *view)
{
	if (view->critical_path)
		critical_path_destroy(view->critical_path);
	if (view->model)
		model_destroy((struct model *)view->model);
	arena_deinit(&view->arena);
	vec_deinit(&view->filters);
	free(view->preset_idle_ns);
	free(view->selected);
	free(view->events);
	free(view);
}
