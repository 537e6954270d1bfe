#include "model/task_runtime.h"

#include "base/pattern.h"
#include "runtime/runtime.h"

static const struct task_traits any_tasks = { .noun = "task",
					      .plural = "tasks",
					      .title = "Task waits" };

static const struct task_traits *traits_by_name(const char *name)
{
	const struct task_traits *otherwise = &any_tasks;

	registry_for_each(runtime, runtimes) {
		const struct task_traits *traits = (*runtime)->tasks;

		if (traits && pattern_matches(traits->runtime, name))
			return traits;
		if (traits && traits->is_default)
			otherwise = traits;
	}
	return otherwise;
}

const struct task_traits *task_traits_of(const struct capture *capture, uint32_t thread)
{
	return traits_by_name(capture_thread_process(capture, thread)->runtime);
}

const struct task_traits *task_traits_of_all(const struct capture *capture)
{
	const struct task_traits *shared = NULL;

	vec_for_each(event, &capture->events) {
		if (!(event->flags & EVENT_TASK))
			continue;

		const struct task_traits *traits = task_traits_of(capture, event->thread);

		if (shared && shared != traits)
			return &any_tasks;
		shared = traits;
	}
	return shared ?: traits_by_name("");
}

const char *task_parking_frames(const char *leaf)
{
	registry_for_each(runtime, runtimes) {
		const struct task_traits *traits = (*runtime)->tasks;

		if (traits && traits->park_frame && !strcmp(traits->park_frame, leaf))
			return traits->parking_frames;
	}
	return NULL;
}
