#include "model/view.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "base/units.h"
#include "diagnose/idle.h"
#include "model/classify.h"
#include "model/deadlock.h"
#include "model/kernel_stack.h"
#include "model/timeline.h"
#include "model/user_stack.h"
#include "profile/filter.h"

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
	uint64_t work_ns, wakes;
	uint64_t unsampled_ns; /* of its time on a CPU, by the ledger */
	bool works, present,
		unexplained; /* the latter: it has an idle wait that no preset vouches for */
};

/* One sample may stand for far more than the process ran. */
static uint64_t work_of(const struct view *view, uint32_t id, struct activity *process)
{
	uint64_t ns = view_weight_ns(view, id);

	if (view->events[id].kind == KIND_CPU) {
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
		if (!judged->idle && judged->kind != KIND_RUNQUEUE)
			process->work_ns += work_of(view, id, process);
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

		if (view->events[id].verdict == VERDICT_IDLE && !process->works &&
		    (!any_works || (process->unexplained && present <= FEW_PROCESSES)))
			view->events[id].verdict = VERDICT_SHOWN;
	}
}

static void set_idle_aside(struct view *view)
{
	view->preset_idle_ns = xcalloc(view->rules.presets.count, sizeof(*view->preset_idle_ns));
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

static void find_survivors(struct view *view)
{
	const struct capture *capture = view->capture;

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];

		if (thread->end_ns >= capture->info.window_ns &&
		    thread->tid == capture_thread_process(capture, id)->pid)
			map_insert(&view->survivors, thread->tid)->value = id;
	}
}

struct error *view_create(const struct capture *capture, const struct view_options *options,
			  struct view **out)
{
	_cleanup_(view_destroyp) struct view *view = xcalloc(1, sizeof(*view));

	view->capture = capture;
	view->show_idle = options->show_idle;
	TRY(filter_check(options));
	TRY(set_range(view, options));
	TRY(filter_redact(view, options));
	TRY(rules_load(&view->rules, capture, options->presets.items, options->presets.count));

	view->user = user_facts_create(capture, &view->rules);
	view->kernel = kernel_facts_create(capture);
	view->events = xcalloc(capture->events.count, sizeof(*view->events));
	find_survivors(view);
	classify_events(view);
	view->timeline = timeline_create(view);
	deadlocks_mark(view);
	idle_judge(view);
	TRY(filter_apply(view, options));
	set_idle_aside(view);
	view->capture = view->shown;
	*out = take_ptr(&view);
	return NULL;
}

void view_destroy(struct view *view)
{
	if (view->timeline)
		timeline_destroy(view->timeline);
	redacted_capture_deinit(&view->redacted);
	map_deinit(&view->survivors);
	intern_deinit(&view->words);
	rules_deinit(&view->rules);
	vec_deinit(&view->filters);
	free(view->preset_idle_ns);
	free(view->last_wait);
	free(view->selected);
	free(view->kernel);
	free(view->user);
	free(view->events);
	free(view);
}

uint64_t view_weight_ns(const struct view *view, uint32_t event)
{
	const struct capture_event *row = &view->capture->events.items[event];

	if (!view->ranged)
		return row->weight_ns;
	if (!row->duration_ns)
		return row->start_ns >= view->since_ns && row->start_ns < view->until_ns
			       ? row->weight_ns
			       : 0;

	uint64_t from_ns = MAX(row->start_ns, view->since_ns);
	uint64_t to_ns = MIN(event_end_ns(row), view->until_ns);

	return from_ns < to_ns
		       ? (unsigned __int128)row->weight_ns * (to_ns - from_ns) / row->duration_ns
		       : 0;
}

uint32_t view_holder(const struct view *view, const struct capture_event *event)
{
	const struct capture_resource *child = &view->capture->resources.items[event->resource];

	if (event->holder || !(event->flags & EVENT_CLIPPED_END) || child->type != RESOURCE_CHILD)
		return event->holder;
	return map_value(&view->survivors, child->peer_pid);
}

const char *view_resource(const struct view *view, uint32_t event)
{
	uint32_t words = view->events[event].resource;

	return words ? intern_get(&view->words, words) : "";
}

const char *view_function(const struct view *view, uint32_t user_stack)
{
	const struct capture *capture = view->capture;
	uint32_t stack = view->user[user_stack].site;

	if (stack)
		return stack_leaf(capture, stack)->name;

	bool parked = !strcmp(stack_leaf(capture, user_stack)->name, "runtime.gopark");

	/* All of it is library code: take the last function before the means of waiting. */
	for (stack = user_stack; stack; stack = capture->stacks.items[stack].parent) {
		const struct capture_frame *frame = stack_leaf(capture, stack);

		if (!view->user[stack].kind && !frame_is_libc(frame) && frame_is_named(frame) &&
		    !(parked && pattern_list_matches("runtime.* internal/* sync.*", frame->name)))
			return frame->name;
	}
	return stack_leaf(capture, user_stack)->name;
}

const char *reason_text(enum reason reason)
{
	static const char *const texts[REASON_COUNT] = {
		[REASON_PRESET] = "known to a preset",
		[REASON_NO_CLIENT] = "waiting for clients",
		[REASON_EVENT_LOOP] = "event loop",
		[REASON_PARKED] = "parked",
		[REASON_TIMER] = "periodic timer",
		[REASON_SUPERVISING] = "waiting for others to end",
		[REASON_NO_INPUT] = "waiting for input",
	};

	return texts[reason] ?: "";
}
