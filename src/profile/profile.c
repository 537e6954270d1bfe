#include "profile/profile.h"

#include <inttypes.h>

#include "base/units.h"
#include "model/task_runtime.h"
#include "profile/requests.h"

struct builder {
	const struct view *view;
	struct profile *profile;
	struct map woke_markers; /* by thread */
};

const char *profile_title(const struct capture *capture, enum profile_kind kind)
{
	static const char *const titles[PROFILE_KIND_COUNT] = {
		[PROFILE_WALL] = "Wall-clock time", [PROFILE_CPU] = "On-CPU time",
		[PROFILE_OFFCPU] = "Off-CPU time",  [PROFILE_WAKEUP] = "Blocked time by waker",
		[PROFILE_REQUEST] = "Request time",
	};

	return kind == PROFILE_TASK ? task_traits_of_all(capture)->title : titles[kind];
}

bool profile_kind_covers(enum profile_kind kind, const struct capture_event *event)
{
	static const unsigned int states[PROFILE_KIND_COUNT] = {
		[PROFILE_WALL] = ~0U,
		[PROFILE_CPU] = 1 << STATE_RUNNING,
		[PROFILE_OFFCPU] = 1 << STATE_BLOCKED,
		[PROFILE_WAKEUP] = 1 << STATE_BLOCKED,
		[PROFILE_TASK] = ~0U,
		[PROFILE_REQUEST] = ~0U,
	};
	bool of_task = event->flags & EVENT_TASK;

	return of_task == (kind == PROFILE_TASK) && (states[kind] & 1U << event->state);
}

bool profile_takes(const struct view *view, enum profile_kind kind, uint32_t event)
{
	enum verdict verdict = view->events[event].verdict;

	return (verdict == VERDICT_SHOWN || verdict == VERDICT_IDLE) &&
	       profile_kind_covers(kind, &view->capture->events.items[event]) &&
	       view_weight_ns(view, event);
}

static const char *thread_name(const struct capture *capture, uint32_t thread)
{
	const char *comm = capture->threads.items[thread].comm;

	return *comm ? comm : "[unnamed]";
}

const char *profile_waker_name(const struct capture *capture, const struct capture_event *event)
{
	switch (event->wake_source) {
	case WAKE_THREAD:
		return event->waker ? thread_name(capture, event->waker) : "[other namespace]";
	case WAKE_TIMER:
		return "[timer]";
	case WAKE_INTERRUPT:
		return "[interrupt]";
	default:
		return event->flags & EVENT_CLIPPED_END ? "[not woken]" : "[unknown]";
	}
}

static const char *woke_marker(struct builder *builder, uint32_t thread)
{
	struct map_entry *known = map_insert(&builder->woke_markers, thread);
	struct intern *text = &builder->profile->text;

	if (!known->value) {
		_cleanup_free_ char *marker =
			xasprintf("[woke %s]", thread_name(builder->view->capture, thread));

		known->value = intern_text(text, marker);
	}
	return intern_get(text, known->value);
}

static struct profile_sample sample_of(struct builder *builder, uint32_t id)
{
	static const char *const state_markers[STATE_COUNT] = {
		[STATE_RUNNABLE] = "[runnable]",
		[STATE_THROTTLED] = "[throttled]",
	};
	const struct capture *capture = builder->view->capture;
	const struct capture_event *event = &capture->events.items[id];
	const struct event_class *class = &builder->view->model->events[id];
	const struct judgement *judged = &builder->view->events[id];
	struct profile_sample sample = {
		.comm = thread_name(capture, event->thread),
		.kind = class->kind,
		.idle = judged->idle,
		.weight_ns = view_weight_ns(builder->view, id),
	};

	if (judged->verdict == VERDICT_IDLE) {
		sample.marker = PROFILE_IDLE_MARKER;
		sample.kind = KIND_OTHER;
		sample.idle = true;
	} else if (builder->profile->kind == PROFILE_WAKEUP) {
		sample.comm = profile_waker_name(capture, event);
		/* An interrupt only borrows the thread that it finds running. */
		sample.user_stack = event->wake_source == WAKE_THREAD ? event->waker_user_stack : 0;
		sample.kernel_stack = event->waker_kernel_stack;
		sample.marker = woke_marker(builder, event->thread);
	} else {
		sample.user_stack = event->user_stack;
		sample.kernel_stack = event->kernel_stack;
		sample.marker = state_markers[event->state];
		if (!sample.marker && !sample.user_stack && !sample.kernel_stack)
			sample.marker = "[unknown]";
	}
	return sample;
}

struct profile *profile_create_unsorted(const struct view *view, enum profile_kind kind,
					uint32_t *of_event)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));
	struct builder builder = { .view = view, .profile = profile };
	_cleanup_(intern_deinit) struct intern keys = {};

	profile->capture = view->capture;
	profile->kind = kind;
	if (kind == PROFILE_REQUEST)
		request_profile_fill(profile, view);
	for (uint32_t event = 1; event < view->capture->events.count; event++) {
		if (kind == PROFILE_REQUEST || !profile_takes(view, kind, event))
			continue;

		struct profile_sample sample = sample_of(&builder, event);
		uint32_t number = profile_samples_add(&profile->samples, &keys, &sample);

		if (of_event)
			of_event[event] = number;
		profile->total_ns += sample.weight_ns;
	}
	map_deinit(&builder.woke_markers);
	return profile;
}

struct profile *profile_create(const struct view *view, enum profile_kind kind)
{
	struct profile *profile = profile_create_unsorted(view, kind, NULL);

	profile_samples_sort(&profile->samples);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	vec_deinit(&profile->samples);
	intern_deinit(&profile->text);
	free(profile);
}

size_t profile_frames(const struct capture *capture, uint32_t user_stack, uint32_t kernel_stack,
		      uint32_t frames[PROFILE_MAX_DEPTH])
{
	size_t depth = capture_stack_frames(capture, user_stack, frames);

	return depth + capture_stack_frames(capture, kernel_stack, frames + depth);
}

char *profile_loss_note(const struct capture *capture)
{
	const struct capture_loss *worst = capture->losses.items;
	uint64_t events = 0, lost_ns = 0;

	vec_for_each(loss, &capture->losses) {
		events += loss->events;
		lost_ns += loss->lost_ns;
		if (loss->events > worst->events)
			worst = loss;
	}
	if (!events)
		return NULL;
	return xasprintf("%" PRIu64 " events (%s) were lost, most of them to: %s; %s", events,
			 format_duration(lost_ns).text, worst->cause, worst->cure);
}
