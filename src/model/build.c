#include "model/build.h"

#include "model/classify.h"
#include "model/deadlock.h"
#include "model/kernel_stack.h"
#include "model/source_lines.h"
#include "model/task_peers.h"
#include "model/timeline.h"
#include "model/timeouts.h"
#include "model/user_stack.h"

static void find_survivors(struct model *model)
{
	const struct capture *capture = model->capture;

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];

		if (thread->end_ns >= capture->info.window_ns &&
		    thread->tid == capture_thread_process(capture, id)->pid)
			map_insert(&model->survivors, thread->tid)->value = id;
	}
}

struct error *model_create(const struct capture *capture, const text_list *presets,
			   const regex_list *hidden, struct model **out)
{
	_cleanup_(model_destroyp) struct model *model = xcalloc(1, sizeof(*model));

	TRY(rules_load(&model->rules, capture, presets->items, presets->count));
	model->capture = model->shown = capture;
	if (hidden->count) {
		redacted_capture_init(&model->redacted, capture, hidden->items, hidden->count);
		model->shown = &model->redacted.capture;
	}
	model->user = user_facts_create(capture, &model->rules);
	model->kernel = kernel_facts_create(capture);
	model->events = xcalloc(capture->events.count, sizeof(*model->events));
	find_survivors(model);
	classify_events(model);
	task_peers_find(model);
	model->timeline = timeline_create(model);
	deadlocks_mark(model);
	name_timed_out_polls(model);
	model->capture = model->shown;
	source_lines_index(&model->lines, model->shown);
	*out = take_ptr(&model);
	return NULL;
}

void model_destroy(struct model *model)
{
	if (model->timeline)
		timeline_destroy(model->timeline);
	redacted_capture_deinit(&model->redacted);
	map_deinit(&model->survivors);
	map_deinit(&model->lines);
	map_deinit(&model->peers);
	intern_deinit(&model->words);
	rules_deinit(&model->rules);
	free(model->last_wait);
	free(model->kernel);
	free(model->user);
	free(model->events);
	free(model);
}
