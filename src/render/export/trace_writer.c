#include "render/export/trace_writer.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "model/task_runtime.h"
#include "render/json/json.h"

enum {
	/* Above every real pid, so free for tracks that cannot use their own. */
	FIRST_SPARE_ID = 5000000,
	/* Every event repeats its stack, so only the end of a deep one is written. */
	STACK_FRAMES = 32,
};

const char *trace_quote(struct tracer *tracer, const char *raw)
{
	uint32_t number = intern_text(&tracer->texts, raw);

	if (number > tracer->quoted.count) {
		json_auto_t *string = json_text(raw);

		vec_push(&tracer->quoted, json_dumps(string, JSON_ENCODE_ANY) ?: xstrdup("\"\""));
	}
	return tracer->quoted.items[number - 1];
}

static const char *quote_stack(struct tracer *tracer, uint32_t stack)
{
	if (tracer->quoted_stacks[stack])
		return tracer->quoted_stacks[stack];

	uint32_t frames[CAPTURE_MAX_DEPTH];
	size_t depth = capture_stack_frames(tracer->capture, stack, frames);
	size_t first = depth > STACK_FRAMES ? depth - STACK_FRAMES : 0;
	_cleanup_free_ char *text = xstrdup(first ? "[...]" : "");

	for (size_t i = first; i < depth; i++) {
		_cleanup_free_ char *before = text;
		_cleanup_free_ char *name =
			escape_copy(tracer->capture->frames.items[frames[i]].name, ESCAPE_FOLDED);

		text = xasprintf("%s%s%s", before, *before ? ";" : "", name);
	}
	tracer->quoted_stacks[stack] = trace_quote(tracer, text);
	return tracer->quoted_stacks[stack];
}

void trace_microseconds(struct tracer *tracer, const char *key, uint64_t ns)
{
	fprintf(tracer->out, ",\"%s\":%llu.%03llu", key, ns / NS_PER_US, ns % NS_PER_US);
}

void trace_begin_event(struct tracer *tracer, char phase, const char *category, const char *name,
		       struct track track, uint64_t time_ns)
{
	fprintf(tracer->out, "%s{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":%s,\"pid\":%u,\"tid\":%u",
		tracer->separator, phase, category, trace_quote(tracer, name), track.pid,
		track.tid);
	trace_microseconds(tracer, "ts", time_ns);
	tracer->separator = ",\n";
}

static void write_name(struct tracer *tracer, const char *what, struct track track,
		       const char *name)
{
	trace_begin_event(tracer, 'M', "__metadata", what, track, 0);
	fprintf(tracer->out, ",\"args\":{\"name\":%s}}", trace_quote(tracer, name));
}

/* The kernel reuses ids, and a viewer would merge all that had one. */
static uint32_t unique_id(struct tracer *tracer, bool is_tid, uint32_t id)
{
	if (id && id < FIRST_SPARE_ID &&
	    !map_insert(&tracer->ids_in_use, map_pair(is_tid, id))->value++)
		return id;
	return FIRST_SPARE_ID + tracer->spare_ids++;
}

uint32_t trace_process_pid(struct tracer *tracer, uint32_t id)
{
	const struct capture_process *process = &tracer->capture->processes.items[id];

	if (!tracer->pids[id]) {
		tracer->pids[id] = unique_id(tracer, false, process->pid);
		write_name(tracer, "process_name", (struct track){ .pid = tracer->pids[id] },
			   process->comm);
	}
	return tracer->pids[id];
}

struct track trace_thread_track(struct tracer *tracer, uint32_t id)
{
	const struct capture_thread *thread = &tracer->capture->threads.items[id];
	struct track track = { trace_process_pid(tracer, thread->process), tracer->tids[id] };

	if (!track.tid) {
		_cleanup_free_ char *reused = xasprintf("%s (tid %u)", thread->comm, thread->tid);

		track.tid = tracer->tids[id] = unique_id(tracer, true, thread->tid);
		write_name(tracer, "thread_name", track,
			   track.tid == thread->tid ? thread->comm : reused);
	}
	return track;
}

struct track trace_task_track(struct tracer *tracer, const struct capture_event *event)
{
	uint32_t process = tracer->capture->threads.items[event->thread].process;
	struct map_entry *known =
		map_insert(&tracer->task_tids, hash_number(event->task) ^ process);
	struct track track = { trace_process_pid(tracer, process), known->value };

	if (!track.tid) {
		_cleanup_free_ char *name = xasprintf(
			"%s %" PRIu64, task_traits_of(tracer->capture, event->thread)->noun,
			event->task);

		track.tid = known->value = unique_id(tracer, true, 0);
		write_name(tracer, "thread_name", track, name);
	}
	return track;
}

void trace_text_argument(struct tracer *tracer, const char *key, const char *text)
{
	if (*text)
		fprintf(tracer->out, ",\"%s\":%s", key, trace_quote(tracer, text));
}

void trace_stack_argument(struct tracer *tracer, const char *key, uint32_t stack)
{
	if (stack)
		fprintf(tracer->out, ",\"%s\":%s", key, quote_stack(tracer, stack));
}

uint64_t trace_time(const struct tracer *tracer, uint64_t time_ns)
{
	if (time_ns < tracer->view->since_ns)
		time_ns = tracer->view->since_ns;
	if (time_ns > tracer->view->until_ns)
		time_ns = tracer->view->until_ns;
	return time_ns - time_ns % STEP_NS;
}

void tracer_deinit(struct tracer *tracer)
{
	vec_for_each(text, &tracer->quoted)
		free(*text);
	vec_deinit(&tracer->quoted);
	intern_deinit(&tracer->texts);
	map_deinit(&tracer->task_tids);
	map_deinit(&tracer->ids_in_use);
	free(tracer->quoted_stacks);
	free(tracer->pids);
	free(tracer->tids);
}
