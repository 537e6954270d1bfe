/* --format trace: Trace Event JSON for Perfetto, written event by event. */
#include <inttypes.h>

#include "render/export/trace_requests.h"
#include "render/format.h"

static void write_details(struct tracer *tracer, uint32_t id)
{
	const struct capture *capture = tracer->capture;
	const struct capture_event *event = &capture->events.items[id];

	trace_text_argument(tracer, "resource", model_resource(tracer->view->model, id));
	trace_text_argument(tracer, "call", capture->calls.items[event->call].name);
	trace_stack_argument(tracer, "stack", event->user_stack);
	trace_stack_argument(tracer, "kernel_stack", event->kernel_stack);
	if (event->state == STATE_BLOCKED && event->wake_source != WAKE_UNKNOWN)
		trace_text_argument(tracer, "woken_by", profile_waker_name(capture, event));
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
	struct track waker = trace_thread_track(tracer, event->waker);
	uint64_t time_ns = end_ns ? end_ns - STEP_NS : 0;

	trace_begin_event(tracer, 'X', "wakeup", name, waker, time_ns);
	trace_microseconds(tracer, "dur", STEP_NS);
	fprintf(tracer->out, ",\"args\":{\"woken_tid\":%u", woken.tid);
	trace_stack_argument(tracer, "stack", event->waker_user_stack);
	trace_stack_argument(tracer, "kernel_stack", event->waker_kernel_stack);
	fputs("}}", tracer->out);
	trace_begin_event(tracer, 's', "wakeup", "wakeup", waker, time_ns + STEP_NS / 2);
	fprintf(tracer->out, ",\"id\":%u}", id);
	trace_begin_event(tracer, 'X', "wakeup", "woken", woken, time_ns);
	trace_microseconds(tracer, "dur", STEP_NS);
	fputc('}', tracer->out);
	trace_begin_event(tracer, 'f', "wakeup", "wakeup", woken, time_ns + STEP_NS / 2);
	fprintf(tracer->out, ",\"id\":%u,\"bp\":\"e\"}", id);
}

static void write_event(struct tracer *tracer, uint32_t id)
{
	const struct capture_event *event = &tracer->capture->events.items[id];
	const struct event_class *class = &tracer->view->model->events[id];
	const struct judgement *judged = &tracer->view->events[id];
	struct track track = event->flags & EVENT_TASK ? trace_task_track(tracer, event)
						       : trace_thread_track(tracer, event->thread);
	_cleanup_free_ char *name = event_name(tracer, id);
	uint64_t start_ns = trace_time(tracer, event->start_ns);
	uint64_t end_ns = event_end_ns(event);
	bool shown = judged->verdict == VERDICT_SHOWN;

	trace_begin_event(tracer, event->duration_ns ? 'X' : 'i',
			  judged->idle ? "idle" : kind_name(class->kind), name, track, start_ns);
	if (event->duration_ns)
		trace_microseconds(tracer, "dur", trace_time(tracer, end_ns) - start_ns);
	else
		fputs(",\"s\":\"t\"", tracer->out);
	fprintf(tracer->out, ",\"args\":{\"weight_ns\":%" PRIu64, view_weight_ns(tracer->view, id));
	if (shown)
		write_details(tracer, id);
	fputs("}}", tracer->out);
	if (shown && event->state == STATE_BLOCKED && event->wake_source == WAKE_THREAD &&
	    event->waker && end_ns <= tracer->view->until_ns)
		write_wakeup(tracer, id, track, trace_time(tracer, end_ns));
}

static void write_loss(struct tracer *tracer, const struct capture_loss *loss)
{
	if (tracer->view->ranged &&
	    (loss->time_ns < tracer->view->since_ns || loss->time_ns > tracer->view->until_ns))
		return;
	trace_begin_event(tracer, 'i', "loss", "events lost", (struct track){}, loss->time_ns);
	fprintf(tracer->out, ",\"s\":\"g\",\"args\":{\"events\":%" PRIu64 ",\"lost_ns\":%" PRIu64,
		loss->events, loss->lost_ns);
	trace_text_argument(tracer, "cause", loss->cause);
	trace_text_argument(tracer, "cure", loss->cure);
	fputs("}}", tracer->out);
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
		trace_quote(&tracer, capture->info.target),
		trace_quote(&tracer, capture->info.hostname), capture->info.start_unix_ns);
	for (uint32_t event = 1; event < capture->events.count && !ferror(out); event++)
		if (input->kind != PROFILE_REQUEST &&
		    profile_takes(input->view, input->kind, event))
			write_event(&tracer, event);
	trace_write_requests(&tracer);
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
