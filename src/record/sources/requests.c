/* Writes the calls that the probes time as the capture's requests. */
#include <sys/param.h>

#include "probe/db/sql.h"
#include "record/sources/probes.h"
#include "record/state.h"
#include "record/threads.h"

enum {
	MAX_REQUESTS = 5 * 1000 * 1000,
	MAX_LABELS = 100 * 1000,
	/* A new thread's first ledger comes by another ring, and may be read a round later. */
	MAX_TRIES = 3,
};

struct pending_request {
	struct capture_request row;
	uint64_t thread_key;
	unsigned int tries;
};

/* The window soon forgets a thread that has exited. */
struct last_ledger {
	uint32_t thread;
	struct period period;
};

struct request_source {
	struct recorder *recorder;
	struct spec spec;
	struct prober *prober;
	VEC(struct pending_request) pending;
	struct map exited;        /* a thread that may have ended in a call -> struct last_ledger */
	struct map label_of_name; /* by the name's address */
	struct intern labels;
	VEC(uint32_t) label_ids;
	uint64_t written;
	struct amount too_many, threadless;
};

static uint32_t label_of_text(struct request_source *source, const char *text, bool bounded)
{
	struct capture_writer *writer = source->recorder->window->writer;

	if (!bounded)
		return capture_add(writer, TABLE_LABELS, &(struct capture_label){ text });
	if (source->label_ids.count >= MAX_LABELS &&
	    !intern_find(&source->labels, text, strlen(text)))
		text = "[other queries]";

	uint32_t number = intern_text(&source->labels, text);

	if (number > source->label_ids.count)
		vec_push(&source->label_ids,
			 capture_add(writer, TABLE_LABELS, &(struct capture_label){ text }));
	return source->label_ids.items[number - 1];
}

static void label_request(struct request_source *source, const struct call *call,
			  struct capture_request *row)
{
	if (call->name && (row->label = map_value(&source->label_of_name, (uintptr_t)call->name)))
		return;

	_cleanup_free_ char *text = call_describe(call, false);
	_cleanup_free_ char *literal = call->query && source->recorder->options.literals
					       ? call_describe(call, true)
					       : NULL;

	row->label = label_of_text(source, text, true);
	if (literal && strcmp(literal, text) != 0)
		row->literal = label_of_text(source, literal, false);
	if (call->name)
		map_insert(&source->label_of_name, (uintptr_t)call->name)->value = row->label;
}

/* A thread that has run since before the window began still has its ledger of that time. */
static uint64_t waited_ns(const struct window *window, const struct hit *hit, int state)
{
	return hit->ledger_start_ns < window->start_ns ? 0 : hit->waited_ns[state - 1];
}

/* For a call that has not ended, `end` is NULL and the thread's last ledger speaks. */
static void split_time(const struct window *window, const struct hit *start, const struct hit *end,
		       const struct period *last, struct capture_request *row)
{
	uint64_t left_ns = row->duration_ns;

	for (int state = STATE_RUNNABLE; state < STATE_COUNT && !start->site.in_task; state++) {
		uint64_t before_ns = waited_ns(window, start, state);
		uint64_t after_ns = end ? waited_ns(window, end, state) : last->state_ns[state];

		row->state_ns[state] = MIN(after_ns - MIN(before_ns, after_ns), left_ns);
		left_ns -= row->state_ns[state];
	}
	row->state_ns[STATE_RUNNING] = left_ns;
}

/* When a call that has not returned was cut: with the window, or with its thread. 0 if unknown. */
static uint64_t find_cut(const struct request_source *source, const struct call *call,
			 struct last_ledger *last)
{
	const struct window *window = source->recorder->window;
	const struct window_thread *thread = map_pointer(&window->threads, call->start.thread_key);
	const struct last_ledger *exited = map_pointer(&source->exited, call->start.thread_key);

	if (exited) {
		*last = *exited;
		/* A task may outlive the thread on which it began the call. */
		return MIN(MAX(last->period.end_ns, call->start.site.in_task ? call->seen_ns : 0),
			   window->end_ns);
	}
	if (!thread || thread->period.end_ns < window->end_ns)
		return 0;
	*last = (struct last_ledger){ thread->id, thread->period };
	return window->end_ns;
}

static void take_request(void *context, const struct call *call, const struct hit *end)
{
	struct request_source *source = context;
	const struct window *window = source->recorder->window;
	const struct hit *start = &call->start;
	struct last_ledger last = {};
	uint64_t start_ns = MAX(start->time_ns, window->start_ns);
	uint64_t end_ns = end ? end->time_ns : find_cut(source, call, &last);
	struct capture_request row = {
		.start_ns = start_ns - window->start_ns,
		.duration_ns = end_ns - start_ns,
		/* If its id cannot be found, its address still keeps it apart from others. */
		.task = start->task_id ?: start->task_address,
		.thread = last.thread,
		.flags = (start->time_ns < start_ns ? EVENT_CLIPPED_START : 0) |
			 (end ? 0 : EVENT_CLIPPED_END) | (start->site.in_task ? EVENT_TASK : 0) |
			 (call->name ? 0 : REQUEST_QUERY),
	};

	source->threadless.count += !end_ns;
	if (end_ns < start_ns)
		return;
	if (source->written++ >= MAX_REQUESTS) {
		source->too_many.count++;
		source->too_many.ns += row.duration_ns;
		return;
	}
	split_time(window, start, end, &last.period, &row);
	label_request(source, call, &row);
	/* The thread on which a task began its call may have exited since. */
	if (end)
		vec_push(&source->pending, { row, end->thread_key, 0 });
	else
		capture_add(window->writer, TABLE_REQUESTS, &row);
}

static void write_pending(struct request_source *source, bool last)
{
	struct window *window = source->recorder->window;
	size_t kept = 0;

	vec_for_each(request, &source->pending) {
		const struct window_thread *thread =
			map_pointer(&window->threads, request->thread_key);

		if (thread) {
			request->row.thread = thread->id;
			capture_add(window->writer, TABLE_REQUESTS, &request->row);
		} else if (!last && ++request->tries < MAX_TRIES) {
			source->pending.items[kept++] = *request;
		} else {
			source->threadless.count++;
			source->threadless.ns += request->row.duration_ns;
		}
	}
	source->pending.count = kept;
}

static void destroy(void *state)
{
	struct request_source *source = state;

	prober_destroyp(&source->prober);
	spec_deinit(&source->spec);
	vec_deinit(&source->pending);
	map_for_each(entry, &source->exited)
		free(entry->pointer);
	map_deinit(&source->exited);
	map_deinit(&source->label_of_name);
	intern_deinit(&source->labels);
	vec_deinit(&source->label_ids);
	free(source);
}

static struct error *create(struct recorder *recorder, void **state)
{
	if (!recorder->options.request)
		return NULL;

	struct request_source *source = xcalloc(1, sizeof(*source));

	source->recorder = recorder;

	struct error *error = spec_parse(&source->spec, recorder->options.request)
				      ?: probes_set(recorder, &source->spec, take_request, source,
						    &source->prober);

	if (error)
		destroy(source);
	else
		*state = source;
	return error;
}

static struct error *start_window(void *state)
{
	struct recorder *recorder = ((struct request_source *)state)->recorder;

	recorder->window->info.request = recorder->options.request;
	return NULL;
}

static void keep_last_ledgers(struct request_source *source)
{
	const struct recorder *recorder = source->recorder;

	vec_for_each(exit, &recorder->exits) {
		const struct window_thread *thread =
			map_pointer(&recorder->window->threads, exit->key);

		if (!thread || map_find(&source->exited, exit->key) ||
		    !prober_may_be_in_call(source->prober, exit->key))
			continue;

		struct last_ledger *last = xmalloc(sizeof(*last));

		*last = (struct last_ledger){ thread->id, thread->period };
		map_insert(&source->exited, exit->key)->pointer = last;
	}
}

static void read_hits(void *state)
{
	struct request_source *source = state;

	prober_read(source->prober, source->recorder->window->end_ns);
	write_pending(source, false);
	keep_last_ledgers(source);
	prober_watch_open(source->prober);
}

static void end_window(void *state, struct window *window)
{
	struct request_source *source = state;

	probes_finish(source->prober, window);
	write_pending(source, true);
	window_add_loss(window, window->end_ns, source->too_many,
			"a capture holds five million requests at most",
			"record for a shorter time");
	window_add_loss(window, window->end_ns, source->threadless,
			"the threads of some requests were not recorded", "raise --ring-size");
}

static void spill(void *state)
{
	const struct request_source *source = state;

	prober_spill(source->prober);
}

static const struct record_source request_source = {
	.create = create,
	.destroy = destroy,
	.start = start_window,
	.poll = read_hits,
	.spill = spill,
	.end_window = end_window,
};
REGISTER(record_sources, request_source);
