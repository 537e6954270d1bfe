/* Requests overlap on one thread, so they are asynchronous spans. Those with one id nest. */
#include "render/export/trace_requests.h"

#include <inttypes.h>
#include <sys/param.h>

#include "diagnose/requests/branches.h"
#include "diagnose/requests/services.h"
#include "render/cause_words.h"

enum {
	/* A request behind a long queue has a step for each of those before it. */
	MAX_EXPLAINED = 1000,
	STEP_DIVISOR = 500, /* a shorter part of a request is left out */
};

struct span {
	const char *category;
	struct track track;
	uint64_t id, start_ns, end_ns;
};

/* Leaves the arguments open. */
static void begin_span(struct tracer *tracer, const struct span *span, const char *name,
		       uint32_t thread)
{
	trace_begin_event(tracer, 'b', span->category, name, span->track, span->start_ns);
	fprintf(tracer->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"},\"args\":{\"tid\":%u",
		span->id, tracer->capture->threads.items[thread].tid);
}

static void end_span(struct tracer *tracer, const struct span *span, const char *name)
{
	trace_begin_event(tracer, 'e', span->category, name, span->track, span->end_ns);
	fprintf(tracer->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}", span->id);
}

static void number_argument(struct tracer *tracer, const char *key, uint64_t number)
{
	fprintf(tracer->out, ",\"%s\":%" PRIu64, key, number);
}

/* Writes the segments from `at` on that are deeper than `depth`, and returns the next. */
static size_t write_steps(struct tracer *tracer, const struct ledger *ledger, size_t at,
			  unsigned int depth, struct span within, uint64_t least_ns)
{
	while (at < ledger->segments.count) {
		const struct segment *segment = &ledger->segments.items[at];
		const struct step *step = &ledger->steps.items[segment->step];
		struct span span = within;

		if (segment->ns && segment->step && step->depth <= depth)
			break;
		at++;
		span.start_ns = MAX(trace_time(tracer, segment->from_ns), within.start_ns);
		span.end_ns = MIN(trace_time(tracer, segment->to_ns), within.end_ns);
		if (!segment->ns || !segment->step || span.end_ns <= span.start_ns + least_ns)
			continue;

		_cleanup_free_ char *name =
			step_words(step->key.type, step->key.kind, step_resource(step));

		begin_span(tracer, &span, name, segment->thread);
		trace_text_argument(tracer, "comm",
				    tracer->capture->threads.items[segment->thread].comm);
		trace_stack_argument(tracer, "stack", step->key.user_stack);
		fputs(step->cause == segment->step ? ",\"cause\":true}}" : "}}", tracer->out);
		at = write_steps(tracer, ledger, at, step->depth, span, least_ns);
		end_span(tracer, &span, name);
		within.start_ns = span.end_ns;
	}
	return at;
}

static void write_waterfall(struct tracer *tracer, const struct traffic *traffic, uint32_t request,
			    const struct span *span)
{
	_cleanup_(ledger_deinit) struct ledger ledger;
	struct span steps = *span;

	steps.category = "step";
	ledger_init_waterfall(&ledger, traffic->view, traffic->model, request);
	write_steps(tracer, &ledger, 0, 0, steps, (span->end_ns - span->start_ns) / STEP_DIVISOR);
}

/* `explained` is the request's id in the model, or 0 to leave out its steps. */
static void write_probed(struct tracer *tracer, const struct traffic *traffic, uint32_t row,
			 uint32_t explained)
{
	static const char *const keys[STATE_COUNT] = { "running_ns", "runnable_ns", "throttled_ns",
						       "blocked_ns" };
	const struct capture_request *request = &tracer->capture->requests.items[row];
	const char *label = tracer->capture->labels.items[request->label].text;
	struct span span = { "request", .id = row,
			     .start_ns = trace_time(tracer, request->start_ns),
			     .end_ns =
				     trace_time(tracer, request->start_ns + request->duration_ns) };

	if (span.start_ns == span.end_ns)
		return;
	span.track = trace_thread_track(tracer, request->thread);
	begin_span(tracer, &span, label, request->thread);
	for (int state = 0; state < STATE_COUNT; state++)
		number_argument(tracer, keys[state], request->state_ns[state]);
	fputs("}}", tracer->out);
	if (explained)
		write_waterfall(tracer, traffic, explained, &span);
	end_span(tracer, &span, label);
}

static void write_served(struct tracer *tracer, const struct traffic *traffic, uint32_t id,
			 bool explained)
{
	const struct request *request = &traffic->model->requests.items[id];
	const struct capture_service *service = &tracer->capture->services.items[request->service];
	const char *route = request_label(traffic->model, request);
	_cleanup_free_ char *name =
		*route ? xstrdup(route) : xasprintf("request on %s", service->listen);
	struct span span = { "request", .id = tracer->capture->requests.count + (uint64_t)id,
			     .start_ns = trace_time(tracer, request->start_ns),
			     .end_ns = trace_time(tracer, request->end_ns) };

	if (span.start_ns == span.end_ns)
		return;
	span.track = request->thread
			     ? trace_thread_track(tracer, request->thread)
			     : (struct track){ .pid = trace_process_pid(tracer, service->process) };
	begin_span(tracer, &span, name, request->thread);
	trace_text_argument(tracer, "listen", service->listen);
	number_argument(tracer, "queued_ns", request->read_ns - request->start_ns);
	fprintf(tracer->out, ",\"stands_for\":%.6g,\"answered\":%s}}", request->count,
		request->outcome == OUTCOME_ANSWERED ? "true" : "false");
	if (explained)
		write_waterfall(tracer, traffic, id, &span);
	end_span(tracer, &span, name);
}

static void write_call(struct tracer *tracer, const struct request_model *model, uint32_t id)
{
	const struct call *call = &model->calls.items[id];
	const struct capture_socket_call *row = &tracer->capture->socket_calls.items[call->row];
	_cleanup_free_ char *name = step_words(STEP_CALL, KIND_NETWORK,
					       tracer->capture->resources.items[row->peer].name);
	struct span span = { "call", .id = id, .start_ns = trace_time(tracer, call->start_ns),
			     .end_ns = trace_time(tracer, call->read_ns) };

	if (span.start_ns >= span.end_ns || !tracer->view->selected[row->thread])
		return;
	span.track = trace_thread_track(tracer, row->thread);
	begin_span(tracer, &span, name, row->thread);
	number_argument(tracer, "connect_ns", row->connect_ns);
	number_argument(tracer, "retransmits", row->retransmits);
	fputs("}}", tracer->out);
	end_span(tracer, &span, name);
}

static int slowest_first(const void *left, const void *right, void *items)
{
	const struct request *a = (struct request *)items + *(const uint32_t *)left,
			     *b = (struct request *)items + *(const uint32_t *)right;

	return COMPARE(request_duration_ns(b), request_duration_ns(a)) ?: COMPARE(a, b);
}

void trace_write_requests(struct tracer *tracer)
{
	const struct capture *capture = tracer->capture;
	_cleanup_(traffic_destroyp) struct traffic *traffic = traffic_create(tracer->view);
	const struct request_model *model = traffic->model;
	_cleanup_free_ uint32_t *explained = xcalloc(capture->requests.count + 1, sizeof(uint32_t));
	_cleanup_vec_ request_ids ids = {};

	for (uint32_t service = 0; service < MAX(capture->services.count, 1); service++)
		traffic_list(traffic, (struct request_scope){ !service, service }, &ids);
	if (ids.count)
		qsort_r(ids.items, ids.count, sizeof(*ids.items), slowest_first,
			model->requests.items);
	for (size_t i = 0; i < ids.count && !ferror(tracer->out); i++) {
		const struct request *request = &model->requests.items[ids.items[i]];

		if (request->service)
			write_served(tracer, traffic, ids.items[i], i < MAX_EXPLAINED);
		else if (i < MAX_EXPLAINED)
			explained[request->row] = ids.items[i];
	}
	for (uint32_t row = 1; row < capture->requests.count; row++)
		write_probed(tracer, traffic, row, explained[row]);
	for (uint32_t call = 1; call < model->calls.count; call++)
		write_call(tracer, model, call);
}
