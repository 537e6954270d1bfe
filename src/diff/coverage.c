#include "diff/coverage.h"

#include "diff/names.h"

static bool target_is(const struct view *view, const char *prefix)
{
	return strncmp(view->capture->info.target, prefix, strlen(prefix)) == 0;
}

static uint32_t name_number(struct intern *names, const struct view *view, uint32_t thread)
{
	_cleanup_free_ char *name = stable_thread_name(view->capture->threads.items[thread].comm);

	return intern_text(names, name);
}

/* Tids differ between runs, so threads are known by their names. */
static void find_lacking_threads(bool *lacks, const struct view *view, const struct view *other)
{
	_cleanup_(intern_deinit) struct intern names = {};

	for (uint32_t id = 1; id < view->capture->threads.count; id++)
		if (view->selected[id])
			name_number(&names, view, id);

	size_t own = intern_count(&names);

	for (uint32_t id = 1; id < other->capture->threads.count; id++)
		lacks[id] = name_number(&names, other, id) > own;
}

/* A command is the first thread that a capture of it knows. What it leaves behind may go on. */
static bool is_whole_run(const struct view *view)
{
	const struct capture *capture = view->capture;

	return target_is(view, "command ") && !view->ranged && capture->threads.count > 1 &&
	       capture->threads.items[1].end_ns < capture->info.window_ns;
}

void coverage_init(struct coverage *coverage, const struct view *view, const struct view *other)
{
	const struct capture *capture = view->capture;

	*coverage = (struct coverage){
		.has_cpu_samples = capture->info.cpu_period_ns,
		.is_whole_run = is_whole_run(view),
		.lacks_thread = xcalloc(other->capture->threads.count, sizeof(bool)),
	};
	for (uint32_t id = 1; id < capture->threads.count; id++)
		coverage->has_threads |= view->selected[id];
	/* A runtime with tasks always has some that wait, if only its own. */
	vec_for_each(event, &capture->events)
		coverage->has_tasks |= (event->flags & EVENT_TASK) != 0;
	if (target_is(view, "tid"))
		find_lacking_threads(coverage->lacks_thread, view, other);
}

void coverage_deinit(struct coverage *coverage)
{
	free(take_ptr(&coverage->lacks_thread));
}

enum gap coverage_gap(const struct coverage *coverage, const struct capture_event *event)
{
	if (!coverage->has_threads)
		return GAP_ALL_THREADS;
	if (event->flags & EVENT_TASK)
		return coverage->has_tasks ? GAP_NONE : GAP_TASKS;
	if (coverage->lacks_thread[event->thread])
		return GAP_THREADS;
	return event->state == STATE_RUNNING && !coverage->has_cpu_samples ? GAP_CPU_SAMPLES
									   : GAP_NONE;
}
