#include "render/locks.h"

#include "diagnose/lock_table.h"
#include "render/json/causes.h"
#include "render/json/report.h"

enum {
	DEFAULT_EXPLAINED = 50
};

static json_t *json_stacks(const struct capture *capture, const struct lock_stack *stacks)
{
	json_t *array = json_array();

	for (size_t i = 0; i < LOCK_STACKS && stacks[i].stack; i++)
		json_array_append_new(array,
				      json_pack("{sI so}", "ns", (json_int_t)stacks[i].wait_ns,
						"stack", json_stack(capture, stacks[i].stack, 0)));
	return array;
}

static json_t *json_lock(const struct view *view, const struct lock_row *row)
{
	const struct capture *capture = view->capture;
	json_t *object = json_pack(
		"{so sI sI sI sI sI sI so so}", "name", json_text(row->name), "pid",
		(json_int_t)capture->processes.items[row->process].pid, "wait_ns",
		(json_int_t)row->wait_ns, "count", (json_int_t)row->count, "p99_ns",
		(json_int_t)row->p99_ns, "max_ns", (json_int_t)row->max_ns, "threads",
		(json_int_t)row->thread_count, "waiters", json_stacks(capture, row->waiters),
		"holders", json_stacks(capture, row->holders));

	if (row->hold)
		json_object_set_new(object, "hold",
				    json_pack("{sI sI sI}", "ns", (json_int_t)row->hold->total_ns,
					      "count", (json_int_t)row->hold->count, "max_ns",
					      (json_int_t)row->hold->max_ns));
	if (row->findings)
		json_object_set_new(object, "findings", json_findings(view, row->findings));
	return object;
}

void locks_write_json(const struct view *view, uint64_t top, FILE *out)
{
	_cleanup_(lock_table_deinit) struct lock_table table;
	json_auto_t *report = json_report(view, &(struct findings){}, JSON_SLOWEST_OF_SERVICE);
	json_t *locks = json_array();

	lock_table_init(&table, view, top ?: DEFAULT_EXPLAINED);
	for (size_t i = 0; i < table.rows.count && (!top || i < top); i++)
		json_array_append_new(locks, json_lock(view, &table.rows.items[i]));
	json_object_del(report, "findings");
	json_object_del(report, "idle_ns");
	json_object_set_new(report, "locks", locks);
	json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(3));
	fputc('\n', out);
}
