/* --format trace: Trace Event JSON for Perfetto, written event by event. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "model/task_runtime.h"
#include "render/format.h"
#include "render/json/json.h"

enum {
	/* Above every real pid, so free for tracks that cannot use their own. */
	FIRST_SPARE_ID = 5000000,
	/* Every event repeats its stack, so only the end of a deep one is written. */
	STACK_FRAMES = 32,
	/*
	 * Times are microseconds in floating point. A reader that rounds 0.001 down makes
	 * neighbours overlap, and drops one of them. Multiples of half this step are exact.
	 */
	STEP_NS = 250,
};

struct track {
	uint32_t pid, tid;
};

struct tracer {
	const struct view *view;
	const struct capture *capture;
	FILE *out;

	const char *separator;
	uint32_t *pids, *tids; /* by process and thread, once their names are written */
	struct map task_tids;  /* by a hash of the process and the task */
	struct map ids_in_use; /* by (whether it is a tid, id) */
	uint32_t spare_ids;
	struct intern texts; /* number N is quoted.items[N - 1] */
	VEC(char *) quoted;
	const char **quoted_stacks; /* by stack */
};

/* The text as a JSON string, valid as long as the tracer. */
static const char *quote(struct tracer *tracer, const char *raw)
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
	tracer->quoted_stacks[stack] = quote(tracer, text);
	return tracer->quoted_stacks[stack];
}

static void write_microseconds(struct tracer *tracer, const char *key, uint64_t ns)
{
	fprintf(tracer->out, ",\"%s\":%llu.%03llu", key, ns / NS_PER_US, ns % NS_PER_US);
}

/* Leaves the event's object open. */
static void begin_event(struct tracer *tracer, char phase, const char *category, const char *name,
			struct track track, uint64_t time_ns)
{
	fprintf(tracer->out, "%s{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":%s,\"pid\":%u,\"tid\":%u",
		tracer->separator, phase, category, quote(tracer, name), track.pid, track.tid);
	write_microseconds(tracer, "ts", time_ns);
	tracer->separator = ",\n";
}

static void write_name(struct tracer *tracer, const char *what, struct track track,
		       const char *name)
{
	begin_event(tracer, 'M', "__metadata", what, track, 0);
	fprintf(tracer->out, ",\"args\":{\"name\":%s}}", quote(tracer, name));
}

/* The kernel reuses ids, and a viewer would merge all that had one. */
static uint32_t unique_id(struct tracer *tracer, bool is_tid, uint32_t id)
{
	if (id && id < FIRST_SPARE_ID &&
	    !map_insert(&tracer->ids_in_use, map_pair(is_tid, id))->value++)
		return id;
	return FIRST_SPARE_ID + tracer->spare_ids++;
}

static uint32_t process_pid(struct tracer *tracer, uint32_t id)
{
	const struct capture_process *process = &tracer->capture->processes.items[id];

	if (!tracer->pids[id]) {
		tracer->pids[id] = unique_id(tracer, false, process->pid);
		write_name(tracer, "process_name", (struct track){ .pid = tracer->pids[id] },
			   process->comm);
	}
	return tracer->pids[id];
}

static struct track thread_track(struct tracer *tracer, uint32_t id)
{
	const struct capture_thread *thread = &tracer->capture->threads.items[id];
	struct track track = { process_pid(tracer, thread->process), tracer->tids[id] };

	if (!track.tid) {
		_cleanup_free_ char *reused = xasprintf("%s (tid %u)", thread->comm, thread->tid);

		track.tid = tracer->tids[id] = unique_id(tracer, true, thread->tid);
		write_name(tracer, "thread_name", track,
			   track.tid == thread->tid ? thread->comm : reused);
	}
	return track;
}

static struct track task_track(struct tracer *tracer, const struct capture_event *event)
{
	uint32_t process = tracer->capture->threads.items[event->thread].process;
	struct map_entry *known =
		map_insert(&tracer->task_tids, hash_number(event->task) ^ process);
	struct track track = { process_pid(tracer, process), known->value };

	if (!track.tid) {
		_cleanup_free_ char *name = xasprintf(
			"%s %" PRIu64, task_traits_of(tracer->capture, event->thread)->noun,
			event->task);

		track.tid = known->value = unique_id(tracer, true, 0);
		write_name(tracer, "thread_name", track, name);
	}
	return track;
}

static void write_text_argument(struct tracer *tracer, const char *key, const char *text)
{
	if (*text)
		fprintf(tracer->out, ",\"%s\":%s", key, quote(tracer, text));
}

static void write_stack_argument(struct tracer *tracer, const char *key, uint32_t stack)
{
	if (stack)
		fprintf(tracer->out, ",\"%s\":%s", key, quote_stack(tracer, stack));
}

static void write_details(struct tracer *tracer, uint32_t id)
{
	const struct capture *capture = tracer->capture;
	const struct capture_event *event = &capture->events.items[id];

	write_text_argument(tracer, "resource", model_resource(tracer->view->model, id));
	write_text_argument(tracer, "call", capture->calls.items[event->call].name);
	write_stack_argument(tracer, "stack", event->user_stack);
	write_stack_argument(tracer, "kernel_stack", event->kernel_stack);
	if (event->state == STATE_BLOCKED && event->wake_source != WAKE_UNKNOWN)
		write_text_argument(tracer, "woken_by", profile_waker_name(capture, event));
	if (event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END))
		fputs(",\"clipped\":true", tracer->out);
}

/* A wait is named after its kind and resource, an on-CPU sample after its function. */
static char *event_name(const struct tracer *tracer, uint32_t id)
{
	const struct capture *capture = tracer->capture;
	const struct capture_event *event = &capture->events.items[id];
	const struct event_class *class = &tracer->view->model->events[id];
	const struct judgement *judged = &tracer->view->events[id];
	uint32_t stack = event->user_stack ?: event->kernel_stack;

	if (judged->verdict == VERDICT_IDLE)
		return xstrdup("idle");
	if (event->state == STATE_RUNNING && stack)
		return xstrdup(capture->frames.items[capture->stacks.items[stack].frame].name);

	const char *resource = model_resource(tracer->view->model, id);

	return xasprintf("%s%s%s", kind_name(class->kind), *resource ? " " : "", resource);
}

/* An arrow joins two slices, so each of its ends gets one in the wait's last step. */
static void write_wakeup(struct tracer *tracer, uint32_t id, struct track woken, uint64_t end_ns)
{
	const struct capture_event *event = &tracer->capture->events.items[id];
	const char *comm = tracer->capture->threads.items[event->thread].comm;
	_cleanup_free_ char *name = xasprintf("wakes %s", comm);
	struct track waker = thread_track(tracer, event->waker);
	uint64_t time_ns = end_ns ? end_ns - STEP_NS : 0;

	begin_event(tracer, 'X', "wakeup", name, waker, time_ns);
	write_microseconds(tracer, "dur", STEP_NS);
	fprintf(tracer->out, ",\"args\":{\"woken_tid\":%u", woken.tid);
	write_stack_argument(tracer, "stack", event->waker_user_stack);
	write_stack_argument(tracer, "kernel_stack", event->waker_kernel_stack);
	fputs("}}", tracer->out);
	begin_event(tracer, 's', "wakeup", "wakeup", waker, time_ns + STEP_NS / 2);
	fprintf(tracer->out, ",\"id\":%u}", id);
	begin_event(tracer, 'X', "wakeup", "woken", woken, time_ns);
	write_microseconds(tracer, "dur", STEP_NS);
	fputc('}', tracer->out);
	begin_event(tracer, 'f', "wakeup", "wakeup", woken, time_ns + STEP_NS / 2);
	fprintf(tracer->out, ",\"id\":%u,\"bp\":\"e\"}", id);
}

/* The step that holds the time, or the nearest one within the view's range. */
static uint64_t clamp_time(const struct tracer *tracer, uint64_t time_ns)
{
	if (time_ns < tracer->view->since_ns)
		time_ns = tracer->view->since_ns;
	if (time_ns > tracer->view->until_ns)
		time_ns = tracer->view->until_ns;
	return time_ns - time_ns % STEP_NS;
}

static void write_event(struct tracer *tracer, uint32_t id)
{
	const struct capture_event *event = &tracer->capture->events.items[id];
	const struct event_class *class = &tracer->view->model->events[id];
	const struct judgement *judged = &tracer->view->events[id];
	struct track track = event->flags & EVENT_TASK ? task_track(tracer, event)
						       : thread_track(tracer, event->thread);
	_cleanup_free_ char *name = event_name(tracer, id);
	uint64_t start_ns = clamp_time(tracer, event->start_ns);
	uint64_t end_ns = event_end_ns(event);
	bool shown = judged->verdict == VERDICT_SHOWN;

	begin_event(tracer, event->duration_ns ? 'X' : 'i',
		    judged->idle ? "idle" : kind_name(class->kind), name, track, start_ns);
	if (event->duration_ns)
		write_microseconds(tracer, "dur", clamp_time(tracer, end_ns) - start_ns);
	else
		fputs(",\"s\":\"t\"", tracer->out);
	fprintf(tracer->out, ",\"args\":{\"weight_ns\":%" PRIu64, view_weight_ns(tracer->view, id));
	if (shown)
		write_details(tracer, id);
	fputs("}}", tracer->out);
	if (shown && event->state == STATE_BLOCKED && event->wake_source == WAKE_THREAD &&
	    event->waker && end_ns <= tracer->view->until_ns)
		write_wakeup(tracer, id, track, clamp_time(tracer, end_ns));
}

/* Requests may overlap on one thread, so they are asynchronous spans. */
static void write_request(struct tracer *tracer, uint32_t id)
{
	const struct capture_request *request = &tracer->capture->requests.items[id];
	const char *label = tracer->capture->labels.items[request->label].text;
	uint64_t start_ns = clamp_time(tracer, request->start_ns);
	uint64_t end_ns = clamp_time(tracer, request->start_ns + request->duration_ns);

	if (start_ns == end_ns)
		return;

	struct track track = thread_track(tracer, request->thread);

	begin_event(tracer, 'b', "request", label, track, start_ns);
	fprintf(tracer->out,
		",\"id2\":{\"local\":\"0x%x\"},\"args\":{\"tid\":%u,\"running_ns\":%" PRIu64
		",\"runnable_ns\":%" PRIu64 ",\"throttled_ns\":%" PRIu64 ",\"blocked_ns\":%" PRIu64
		"}}",
		id, track.tid, request->state_ns[STATE_RUNNING], request->state_ns[STATE_RUNNABLE],
		request->state_ns[STATE_THROTTLED], request->state_ns[STATE_BLOCKED]);
	begin_event(tracer, 'e', "request", label, track, end_ns);
	fprintf(tracer->out, ",\"id2\":{\"local\":\"0x%x\"}}", id);
}

static void write_loss(struct tracer *tracer, const struct capture_loss *loss)
{
	if (tracer->view->ranged &&
	    (loss->time_ns < tracer->view->since_ns || loss->time_ns > tracer->view->until_ns))
		return;
	begin_event(tracer, 'i', "loss", "events lost", (struct track){}, loss->time_ns);
	fprintf(tracer->out, ",\"s\":\"g\",\"args\":{\"events\":%" PRIu64 ",\"lost_ns\":%" PRIu64,
		loss->events, loss->lost_ns);
	write_text_argument(tracer, "cause", loss->cause);
	write_text_argument(tracer, "cure", loss->cure);
	fputs("}}", tracer->out);
}

static void tracer_deinit(struct tracer *tracer)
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

static struct error *write_trace(const struct render_input *input, FILE *out)
{
	const struct capture *capture = input->view->capture;
	_cleanup_(tracer_deinit) struct tracer tracer = {
		.view = input->view,
		.capture = capture,
		.out = out,

		.separator = "",
		.pids = xcalloc(capture->processes.count, sizeof(uint32_t)),
		.tids = xcalloc(capture->threads.count, sizeof(uint32_t)),
		.quoted_stacks = xcalloc(capture->stacks.count, sizeof(char *)),
	};

	fprintf(out,
		"{\"displayTimeUnit\":\"ms\",\"otherData\":{\"target\":%s,\"hostname\":%s,"
		"\"start_unix_ns\":\"%" PRIu64 "\"},\"traceEvents\":[\n",
		quote(&tracer, capture->info.target), quote(&tracer, capture->info.hostname),
		capture->info.start_unix_ns);
	for (uint32_t event = 1; event < capture->events.count && !ferror(out); event++)
		if (profile_takes(input->view, input->kind, event))
			write_event(&tracer, event);
	for (uint32_t request = 1; request < capture->requests.count; request++)
		write_request(&tracer, request);
	for (uint32_t loss = 1; loss < capture->losses.count; loss++)
		write_loss(&tracer, &capture->losses.items[loss]);
	fputs("\n]}\n", out);
	return NULL;
}

static const struct format trace = {
	.name = "trace",
	.endings = { ".trace", ".trace.json" },
	.write = write_trace,
};
REGISTER(formats, trace);
