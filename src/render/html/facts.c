/* What the page needs to know of the recording beyond the JSON report. */
#include "model/task_runtime.h"
#include "render/html/parts.h"
#include "render/json/json.h"

static void add_threads(struct html_data *data, const struct capture *capture)
{
	struct html_table *table = html_table(
		data, "threads", "tid pid name process role running runnable throttled blocked");

	for (uint32_t id = 0; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];
		const struct capture_process *process = capture_thread_process(capture, id);
		const uint64_t *ns = thread->state_ns;

		html_row(table, thread->tid, process->pid, html_text(data, thread->comm),
			 html_text(data, process->comm), id ? thread->role : THREAD_SEEN,
			 ns[STATE_RUNNING], ns[STATE_RUNNABLE], ns[STATE_THROTTLED],
			 ns[STATE_BLOCKED]);
	}
}

static void add_thresholds(struct html_data *data, const struct capture *capture)
{
	struct html_table *thresholds = html_table(data, "thresholds", "time ns");

	for (size_t id = 1; id < capture->thresholds.count; id++)
		if (!capture->thresholds.items[id].process)
			html_row(thresholds, capture->thresholds.items[id].time_ns,
				 capture->thresholds.items[id].threshold_ns);
}

static json_t *recording_object(const struct capture_info *info)
{
	return json_pack("{so so so sf sI}", "version", json_text(info->version), "kernel",
			 json_text(info->kernel), "machine", json_text(info->machine),
			 "cpu_period_ns", (double)info->cpu_period_ns, "cpu_count",
			 (json_int_t)info->cpu_count);
}

void html_add_facts(struct html_data *data, const struct view *view)
{
	const struct capture *capture = view->capture;
	const struct task_traits *tasks = task_traits_of_all(capture);
	json_t *kinds = json_array();

	for (int kind = 0; kind < KIND_COUNT; kind++)
		json_array_append_new(kinds, json_string(kind_name(kind)));
	json_object_set_new(data->head, "kinds", kinds);
	json_object_set_new(data->head, "recording", recording_object(&capture->info));
	json_object_set_new(data->head, "show_idle", json_boolean(view->show_idle));
	json_object_set_new(data->head, "task_words",
			    json_pack("{ss ss}", "noun", tasks->noun, "plural", tasks->plural));
	add_threads(data, capture);
	add_thresholds(data, capture);
}
