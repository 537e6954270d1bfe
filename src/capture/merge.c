#include "capture/merge.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/schema.h"
#include "capture/sockets.h"

/* A window's start comes from two readings of clocks, between which the recorder may be preempted.
 */
#define CLOCK_SLACK_NS (100 * NS_PER_MS)
/* A transition on another CPU can move a thread's own cut a little. */
#define EDGE_SLACK_NS NS_PER_MS
#define MAX_LENGTH_NS (1ULL << 60)

/* How a merged thread stood at the end of its latest window. */
struct thread_edge {
	uint64_t end_ns;
	uint32_t open_wait;
	uint32_t joinable_wait; /* the open wait of the window before the one being added */
};

struct merger {
	struct capture *whole;
	struct intern keys[TABLE_COUNT]; /* a key's number is its row's id */
	struct map latest_threads;       /* by pid and tid */
	VEC(struct thread_edge) edges;   /* by thread id */
	uint64_t last_end_ns;            /* on the caller's clock */
	uint64_t gap_ns;
	struct socket_marks socket_marks; /* of the latest window */
	int64_t total;                    /* of all that reports add up */

	/* Of the window being added: */
	uint32_t *ids[TABLE_COUNT]; /* its ids -> the whole's */
	uint64_t offset_ns;
	size_t first_new_frame;
};

static const char *keep_text(struct merger *merger, const char *text)
{
	return intern_get(&merger->whole->text, intern_text(&merger->whole->text, text ?: ""));
}

/* Gives the row the whole's ids and text. Its padding is zero, so equal rows have equal bytes. */
static void translate(struct merger *merger, enum capture_table table, const void *from,
		      union capture_row *to)
{
	memset(to, 0, sizeof(*to));
	for (size_t i = 0; i < capture_tables[table].column_count; i++) {
		const struct schema_column *column = &capture_tables[table].columns[i];
		uint64_t value = column_get(column, from);

		if (column->type == COLUMN_TEXT)
			value = (uintptr_t)keep_text(merger, (const char *)(uintptr_t)value);
		else if (value && (column->type == COLUMN_ID || column->type == COLUMN_OWNER))
			value = merger->ids[column->limit][value];
		column_set(column, to, value);
	}
}

static uint32_t append_once(struct merger *merger, enum capture_table table, union capture_row *row)
{
	struct intern *keys = &merger->keys[table];
	size_t known = intern_count(keys);
	uint32_t id = intern_bytes(keys, row, capture_tables[table].row_size);

	return id > known ? capture_append(merger->whole, table, row) : id;
}

static const char *text_or(const char *text, const char *otherwise)
{
	return text && *text ? text : otherwise;
}

static uint32_t merge_process(struct merger *merger, enum capture_table table,
			      union capture_row *row)
{
	const struct capture_process *new = &row->processes;
	const uint64_t key[] = { new->pid, (uintptr_t) new->comm };
	uint32_t id = intern_bytes(&merger->keys[table], key, sizeof(key));

	if (id == merger->whole->processes.count)
		return capture_append(merger->whole, table, row);

	struct capture_process *known = &merger->whole->processes.items[id];

	/* A window that only names a process knows less of it. */
	known->executable = text_or(new->executable, known->executable);
	known->cgroup = text_or(new->cgroup, known->cgroup);
	known->runtime = text_or(new->runtime, known->runtime);
	known->command_line = text_or(new->command_line, known->command_line);
	known->container = text_or(new->container, known->container);
	known->container_id = text_or(new->container_id, known->container_id);
	known->pod = text_or(new->pod, known->pod);
	known->namespace = text_or(new->namespace, known->namespace);
	return id;
}

static bool has_ledger(const struct capture_thread *thread)
{
	return thread->end_ns > thread->start_ns;
}

static void extend_thread(struct capture_thread *known, const struct capture_thread *new)
{
	known->end_ns += new->end_ns - new->start_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		known->state_ns[state] += new->state_ns[state];
	known->switches += new->switches;
	known->role = MIN(known->role, new->role);
	known->process = new->process;
	known->comm = new->comm;
}

static uint32_t merge_thread(struct merger *merger, enum capture_table table,
			     union capture_row *row)
{
	struct capture *whole = merger->whole;
	struct capture_thread *new = &row->threads;
	struct map_entry *latest =
		map_insert(&merger->latest_threads,
			   map_pair(whole->processes.items[new->process].pid, new->tid));
	struct capture_thread *known = &whole->threads.items[latest->value];
	struct thread_edge *edge = &merger->edges.items[latest->value];
	bool lives_on = has_ledger(known) && new->start_ns <= EDGE_SLACK_NS &&
			edge->end_ns + EDGE_SLACK_NS >= merger->offset_ns &&
			edge->end_ns <= merger->offset_ns;

	new->start_ns += merger->offset_ns;
	new->end_ns += merger->offset_ns;
	if (known->process == new->process && !has_ledger(new))
		return latest->value;
	if (lives_on) {
		extend_thread(known, new);
		edge->joinable_wait = edge->open_wait;
	} else if (known->process == new->process && !has_ledger(known)) {
		*known = *new;
	} else {
		latest->value = capture_append(whole, table, row);
		edge = vec_add(&merger->edges);
	}
	edge->open_wait = 0;
	edge->end_ns = new->end_ns;
	return latest->value;
}

/* The later part knows how the wait ended. */
static void rejoin(struct capture_event *head, struct capture_event tail)
{
	tail.duration_ns += tail.start_ns - MIN(head->start_ns, tail.start_ns);
	tail.start_ns = MIN(head->start_ns, tail.start_ns);
	tail.weight_ns += head->weight_ns;
	tail.flags = (tail.flags & ~EVENT_CLIPPED_START) | (head->flags & ~EVENT_CLIPPED_END);
	tail.user_stack = tail.user_stack ?: head->user_stack;
	tail.resource = tail.resource ?: head->resource;
	*head = tail;
}

static uint32_t merge_event(struct merger *merger, enum capture_table table, union capture_row *row)
{
	struct capture_event *event = &row->events;
	struct thread_edge *edge = &merger->edges.items[event->thread];
	uint32_t id = edge->joinable_wait;
	struct capture_event *head = &merger->whole->events.items[id];

	event->start_ns += merger->offset_ns;
	if (event->flags & EVENT_TASK)
		return capture_append(merger->whole, table, row);
	if (id && event->flags & EVENT_CLIPPED_START && event->state == head->state) {
		rejoin(head, *event);
		edge->joinable_wait = 0;
	} else {
		id = capture_append(merger->whole, table, row);
	}
	if (event->flags & EVENT_CLIPPED_END)
		edge->open_wait = id;
	return id;
}

/* The thread lived on, so the rest of such a wait was too short to be recorded. */
static void close_unjoined_waits(struct merger *merger)
{
	vec_for_each(edge, &merger->edges) {
		struct capture_event *head = &merger->whole->events.items[edge->joinable_wait];

		head->flags &= ~EVENT_CLIPPED_END;
		if (head->state == STATE_BLOCKED)
			head->holder = 0;
		edge->joinable_wait = 0;
	}
}

static uint32_t merge_line(struct merger *merger, enum capture_table table, union capture_row *row)
{
	return row->lines.frame >= merger->first_new_frame
		       ? capture_append(merger->whole, table, row)
		       : 0;
}

static uint32_t merge_request(struct merger *merger, enum capture_table table,
			      union capture_row *row)
{
	row->requests.start_ns += merger->offset_ns;
	return capture_append(merger->whole, table, row);
}

static uint32_t merge_socket_row(struct merger *merger, enum capture_table table,
				 union capture_row *row)
{
	if (table == TABLE_SOCKET_REQUESTS)
		row->socket_requests.start_ns += merger->offset_ns;
	if (table == TABLE_SOCKET_CALLS)
		row->socket_calls.start_ns += merger->offset_ns;
	return capture_append(merger->whole, table, row);
}

static uint32_t merge_threshold(struct merger *merger, enum capture_table table,
				union capture_row *row)
{
	const struct capture *whole = merger->whole;
	const struct capture_threshold *last =
		&whole->thresholds.items[whole->thresholds.count - 1];

	if (row->thresholds.process == last->process &&
	    row->thresholds.threshold_ns == last->threshold_ns &&
	    row->thresholds.cpu_period_ns == last->cpu_period_ns)
		return 0;
	row->thresholds.time_ns += merger->offset_ns;
	return capture_append(merger->whole, table, row);
}

static uint32_t merge_loss(struct merger *merger, enum capture_table table, union capture_row *row)
{
	row->losses.time_ns += merger->offset_ns;
	return capture_append(merger->whole, table, row);
}

/* Window after window says the same with other figures: the first speaks for them all. */
static uint32_t merge_note(struct merger *merger, enum capture_table table, union capture_row *row)
{
	const char *text = text_or(row->notes.text, "");
	const char *cause = isdigit((uint8_t)*text) ? strchr(text, ':') : NULL;
	_cleanup_free_ char *partial = xasprintf("in one of the windows, %s", text);

	if (intern_text(&merger->keys[table], cause ?: text) < merger->whole->notes.count)
		return 0;
	if (cause)
		row->notes.text = keep_text(merger, partial);
	return capture_append(merger->whole, table, row);
}

static uint32_t merge_info(struct merger *merger, enum capture_table table, union capture_row *row)
{
	struct capture_info *info = &merger->whole->info;

	if (merger->whole->infos.count == 1) {
		*info = row->infos;
		capture_append(merger->whole, table, row);
	}
	info->window_ns = merger->offset_ns + row->infos.window_ns;
	info->complete = row->infos.complete;
	return 1;
}

typedef uint32_t row_merger(struct merger *merger, enum capture_table table,
			    union capture_row *row);

static void merge_table(struct merger *merger, enum capture_table table, const void *rows,
			size_t count)
{
	/* In the other tables, equal rows mean one thing. */
	static row_merger *const mergers[TABLE_COUNT] = {
		[TABLE_INFO] = merge_info,
		[TABLE_PROCESSES] = merge_process,
		[TABLE_THREADS] = merge_thread,
		[TABLE_LINES] = merge_line,
		[TABLE_REQUESTS] = merge_request,
		[TABLE_EVENTS] = merge_event,
		[TABLE_THRESHOLDS] = merge_threshold,
		[TABLE_LOSSES] = merge_loss,
		[TABLE_NOTES] = merge_note,
		[TABLE_BUCKETS] = merge_socket_row,
		[TABLE_SOCKET_REQUESTS] = merge_socket_row,
		[TABLE_SOCKET_CALLS] = merge_socket_row,
	};
	union capture_row row;

	free(merger->ids[table]);
	merger->ids[table] = xcalloc(count, sizeof(uint32_t));
	for (size_t id = 1; id < count; id++) {
		translate(merger, table, (const char *)rows + id * capture_tables[table].row_size,
			  &row);
		merger->ids[table][id] = (mergers[table] ?: append_once)(merger, table, &row);
	}
}

struct merger *merger_create(void)
{
	static const union capture_row nothing;
	struct merger *merger = xcalloc(1, sizeof(*merger));
	union capture_row blank;

	merger->whole = xcalloc(1, sizeof(*merger->whole));
	for (enum capture_table table = 0; table < TABLE_COUNT; table++) {
		translate(merger, table, &nothing, &blank);
		capture_append(merger->whole, table, &blank);
	}
	vec_push(&merger->edges, {});
	return merger;
}

void merger_destroy(struct merger *merger)
{
	capture_destroyp(&merger->whole);
	for (enum capture_table table = 0; table < TABLE_COUNT; table++) {
		intern_deinit(&merger->keys[table]);
		free(merger->ids[table]);
	}
	map_deinit(&merger->latest_threads);
	vec_deinit(&merger->edges);
	free(merger);
}

/* Keeps for the whole the reader's promise that no sum overflows. */
static bool totals_fit(struct merger *merger, const struct capture *window)
{
	int64_t *total = &merger->total;
	bool overflow = false;

	vec_for_each(event, &window->events)
		overflow |= __builtin_add_overflow(*total, event->weight_ns, total);
	vec_for_each(request, &window->requests)
		overflow |= __builtin_add_overflow(*total, request->duration_ns, total);
	vec_for_each(loss, &window->losses)
		overflow |= __builtin_add_overflow(*total, loss->lost_ns + loss->events, total);
	vec_for_each(thread, &window->threads)
		for (int state = 0; state < STATE_COUNT; state++)
			overflow |= __builtin_add_overflow(*total, thread->state_ns[state], total);
	return !overflow && sockets_add_totals(window, total);
}

struct error *merger_add(struct merger *merger, const struct capture *window, uint64_t start_ns)
{
	struct capture *whole = merger->whole;
	bool follows = whole->infos.count == 1 || start_ns <= merger->last_end_ns + CLOCK_SLACK_NS;
	uint64_t gap_ns = follows ? 0 : MIN(start_ns - merger->last_end_ns, MAX_LENGTH_NS);

	merger->offset_ns = whole->info.window_ns + gap_ns;
	if (merger->offset_ns + window->info.window_ns >= MAX_LENGTH_NS ||
	    !totals_fit(merger, window))
		return error_new("the captures' times overflow");
	whole->format = MIN(whole->format ?: window->format, window->format);
	merger->gap_ns += gap_ns;
	merger->last_end_ns = start_ns + window->info.window_ns;
	merger->first_new_frame = whole->frames.count;

	struct socket_marks marks = sockets_mark(whole);

#define MERGE_TABLE(constant, name, type) \
	merge_table(merger, constant, window->name.items, window->name.count);
	CAPTURE_TABLES(MERGE_TABLE)
	close_unjoined_waits(merger);
	merger->socket_marks = follows ? sockets_join(whole, merger->socket_marks, marks) : marks;
	return NULL;
}

const struct capture *merger_peek(const struct merger *merger)
{
	return merger->whole;
}

void merger_spill(struct merger *merger, struct capture_writer *writer)
{
	struct capture *whole = merger->whole;
	_cleanup_vec_ __typeof__(whole->events) events = whole->events;
	_cleanup_free_ bool *is_open = xcalloc(events.count, sizeof(*is_open));

	memset(&whole->events, 0, sizeof(whole->events));
	vec_push(&whole->events, events.items[0]);
	vec_for_each(edge, &merger->edges) {
		if (!edge->open_wait)
			continue;
		is_open[edge->open_wait] = true;
		vec_push(&whole->events, events.items[edge->open_wait]);
		edge->open_wait = whole->events.count - 1;
	}
	for (size_t id = 1; id < events.count; id++)
		if (!is_open[id])
			capture_add(writer, TABLE_EVENTS, &events.items[id]);
	capture_move_rows(writer, TABLE_REQUESTS, &whole->requests, SIZE_MAX);
	merger->socket_marks = sockets_spill(whole, merger->socket_marks, writer);
}

void merger_add_note(struct merger *merger, const char *text)
{
	merge_note(merger, TABLE_NOTES,
		   &(union capture_row){ .notes.text = keep_text(merger, text) });
}

struct capture *merger_finish(struct merger *merger)
{
	struct capture *whole = merger->whole;

	if (whole->infos.count == 1)
		return NULL;
	whole->infos.items[1] = whole->info;
	if (merger->gap_ns) {
		_cleanup_free_ char *note = xasprintf("no capture covers %s of this time",
						      format_duration(merger->gap_ns).text);

		vec_push(&whole->notes, { keep_text(merger, note) });
	}
	capture_join_requests(whole);
	return take_ptr(&merger->whole);
}
