#include "top/table/table.h"

#include <sys/param.h>

#include "agent/common/options.h"
#include "top/table/groups.h"

enum {
	/* A row with less work than this part of the least major wait is not worth a diagnosis. */
	IDLE_DIVISOR = 5,
};

const char *grouping_name(enum grouping grouping)
{
	static const char *const names[GROUPING_COUNT] = { "service", "container or unit",
							   "process" };

	return names[grouping];
}

/* `row_of` is by thread id. */
static void sum_time(struct top_table *table, struct row **row_of)
{
	const struct view *view = table->interval->view;
	_cleanup_free_ uint64_t(*idle_ns)[REASON_COUNT] =
		xcalloc(table->rows.count, sizeof(*idle_ns));

	vec_for_each(row, &table->rows)
		vec_for_each(thread, &row->threads) {
			row_of[*thread] = row;
			time_split_add(&row->time, &table->summary.threads[*thread]);
		}
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		struct row *row = row_of[view->capture->events.items[id].thread];
		const struct judgement *judged = &view->events[id];

		if (!row)
			continue;
		if (!judged->idle) {
			row->work_ns += view_weight_ns(view, id);
			continue;
		}

		uint64_t *own_ns = idle_ns[row - table->rows.items];

		own_ns[judged->reason] += view_weight_ns(view, id);
		if (own_ns[judged->reason] > own_ns[row->idle_reason])
			row->idle_reason = judged->reason;
	}
}

struct findings *row_diagnose(const struct top_table *table, const struct row *row,
			      uint32_t listener)
{
	_cleanup_free_ bool *threads =
		xcalloc(table_capture(table)->threads.count, sizeof(*threads));

	vec_for_each(thread, &row->threads)
		threads[*thread] = true;
	return interval_diagnose_threads(table->interval, threads, listener);
}

static void add_latencies(struct row *row, struct latencies *sum,
			  const struct service_report *report)
{
	row->stuck += report->stuck;
	vec_for_each(point, &report->latencies.points)
		vec_push(&sum->points, *point);
	sum->count += report->latencies.count - report->stuck;
}

DEFINE_ORDER(fastest_first, struct latency_point, ns)

static void set_latencies(struct row *row, struct latencies *sum)
{
	vec_sort(&sum->points, fastest_first);
	row->requests = sum->count;
	row->p50_ns = latencies_percentile(sum, 500);
	row->p99_ns = latencies_percentile(sum, 990);
}

/* Sums the latencies of all of its sockets. Returns that with the worst cause, or the busiest. */
static uint32_t measure_listeners(const struct top_table *table, struct row *row)
{
	_cleanup_(latencies_deinit) struct latencies sum = {};
	uint32_t worst = row->listeners.items[0];
	uint64_t worst_ns = 0;

	vec_for_each(listener, &row->listeners) {
		_cleanup_(service_report_deinit) struct service_report report;

		service_losses_init(&report, table->interval->traffic,
				    (struct request_scope){ .service = *listener });
		add_latencies(row, &sum, &report);
		vec_for_each(cause, &report.all.causes)
			if (cause->finding.severity >= SEVERITY_MAJOR &&
			    cause->request_ns > worst_ns) {
				worst = *listener;
				worst_ns = cause->request_ns;
			}
	}
	set_latencies(row, &sum);
	return worst;
}

static void diagnose_server(const struct top_table *table, struct row *row)
{
	_cleanup_(latencies_deinit) struct latencies sum = {};
	bool several = row->listeners.count > 1;

	row->address = several ? measure_listeners(table, row) : row->listeners.items[0];
	row->findings = row_diagnose(table, row, row->address);
	if (several)
		return;
	if (!row_report(row)) {
		measure_listeners(table, row);
		return;
	}
	add_latencies(row, &sum, row_report(row));
	set_latencies(row, &sum);
}

/* Nothing shows which thread has a request that was read unseen. But that thread is stuck too. */
static const struct finding *find_suspect(const struct top_table *table, const struct row *row)
{
	vec_for_each(finding, &row->findings->ranked)
		if (!finding->idle && finding->clipped_end &&
		    finding->max_ns >= table_capture(table)->info.window_ns / 2)
			return finding;
	return NULL;
}

/* A long sleep passes for a timer's, but not where no other thread could be the one that serves. */
static const char *find_sleeper(const struct top_table *table, const struct row *row)
{
	const struct model *model = table->interval->view->model;
	const char *function = NULL;

	vec_for_each(thread, &row->threads) {
		uint32_t wait = model->last_wait[*thread];
		const struct capture_event *event = &model->capture->events.items[wait];
		enum wait_kind kind = model->events[wait].kind;

		if (wait && kind == KIND_PIPE)
			continue;
		if (!wait || kind != KIND_SLEEP || function ||
		    event->duration_ns < model->capture->info.window_ns / 2)
			return NULL;
		function = model_function(model, event->user_stack);
	}
	return function && *function ? function : NULL;
}

static void diagnose(const struct top_table *table, struct row *row)
{
	if (row->listeners.count)
		diagnose_server(table, row);
	else if (row->work_ns >= least_major_wait_ns(table->interval->view) / IDLE_DIVISOR)
		row->findings = row_diagnose(table, row, 0);
	if (!row->findings || !row->findings->ranked.count || row->findings->ranked.items[0].idle)
		return;
	row->first = &row->findings->ranked.items[0];
	row->harm_ns = row->first->cause ? row->first->request_ns : row->first->total_ns;
	if (!row->stuck || row_is_major(row))
		return;
	row->suspect = find_suspect(table, row);
	row->sleeper = row->suspect ? NULL : find_sleeper(table, row);
}

/* A caller loses what the service behind it loses, and a little more. That one is to come first. */
static void follow_culprits(struct top_table *table, struct row *const *row_of)
{
	vec_for_each(row, &table->rows) {
		const struct row *other = row->first ? row_of[row->first->thread] : NULL;

		if (!other || other == row)
			continue;
		row->culprit = other->name;
		if (row_is_major(other) && other->first->cause)
			row->harm_ns = MIN(row->harm_ns, other->harm_ns);
	}
}

static int urgency(const struct row *row)
{
	const bool reasons[] = {
		row->first && row->first->severity == SEVERITY_CRITICAL,
		row_is_major(row) && row->first->cause,
		row_is_major(row),
		row->stuck,
		row->listeners.count,
		row->first,
		row->address,
	};
	int level = ARRAY_SIZE(reasons);

	for (size_t i = 0; i < ARRAY_SIZE(reasons) && !reasons[i]; i++)
		level--;
	return level;
}

/* Rows that are well stay in place, by their names, so that they can be read. */
static int worst_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(urgency(b), urgency(a));

	if (!order && row_is_major(a))
		order = COMPARE(b->harm_ns, a->harm_ns) ?: COMPARE(!b->culprit, !a->culprit);
	return order ?: strverscmp(a->name, b->name) ?: COMPARE(a->pid, b->pid);
}

struct error *table_create(struct chunk *chunk, enum grouping grouping, struct top_table **out)
{
	_cleanup_(table_destroyp) struct top_table *table = xcalloc(1, sizeof(*table));
	_cleanup_free_ struct row **row_of =
		xcalloc(chunk->capture->threads.count, sizeof(struct row *));

	table->grouping = grouping;
	TRY(interval_create(chunk, NULL, AGENT_DEFAULT_POD_LOGS, &table->interval));
	summary_init(&table->summary, table->interval->view);
	table_group(table);
	sum_time(table, row_of);
	vec_for_each(row, &table->rows)
		diagnose(table, row);
	follow_culprits(table, row_of);
	vec_sort(&table->rows, worst_first);
	*out = take_ptr(&table);
	return NULL;
}

void table_destroy(struct top_table *table)
{
	vec_for_each(row, &table->rows) {
		diagnosis_destroyp(&row->findings);
		vec_deinit(&row->threads);
		vec_deinit(&row->listeners);
	}
	vec_deinit(&table->rows);
	summary_deinit(&table->summary);
	interval_destroyp(&table->interval);
	arena_deinit(&table->text);
	free(table);
}
