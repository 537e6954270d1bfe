#include "render/locks.h"

#include <inttypes.h>
#include <sys/param.h>

#include "diagnose/call_path.h"
#include "diagnose/lock_table.h"
#include "render/json/json.h"
#include "render/text/page.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_EXPLAINED = 5,
	JSON_EXPLAINED = 50,
};

static void print_row(struct page *page, const struct lock_row *row, bool with_holds)
{
	const struct capture_process *process = &page->view->capture->processes.items[row->process];

	if (row->count)
		page_print(page, STYLE_PLAIN, "%9s %8" PRIu64 " %8s %8s",
			   format_duration(row->wait_ns).text, row->count,
			   format_duration(row->p99_ns).text, format_duration(row->max_ns).text);
	else
		page_print(page, STYLE_PLAIN, "%9s %8d %8s %8s", "-", 0, "-", "-");
	if (row->hold)
		page_print(page, STYLE_PLAIN, " %9s %8" PRIu64 " %8s",
			   format_duration(row->hold->total_ns).text, row->hold->count,
			   format_duration(row->hold->max_ns).text);
	else if (with_holds)
		page_print(page, STYLE_PLAIN, " %9s %8s %8s", "-", "-", "-");
	page_print(page, STYLE_BOLD, "  %s", row->name);
	page_print(page, STYLE_DIM, " (%s, pid %u)", process->comm, process->pid);
	page_newline(page);
}

static void print_stacks(struct page *page, const char *title, const struct lock_stack *stacks,
			 uint64_t total_ns)
{
	for (size_t i = 0; i < LOCK_STACKS && stacks[i].stack; i++) {
		_cleanup_free_ char *label =
			xasprintf("%-12s%3.0f%%  ", i ? "" : title,
				  100 * (double)stacks[i].wait_ns / (double)total_ns);

		text_path(page, 4, label, stacks[i].stack);
	}
}

static void print_details(struct page *page, const struct lock_row *row)
{
	page_print(page, STYLE_BOLD, "%s", row->name);
	page_print(page, STYLE_PLAIN, ": %u thread%s waited, for %s", row->thread_count,
		   plural(row->thread_count), format_thread_time(row->wait_ns).text);
	page_newline(page);
	print_stacks(page, "waited in", row->waiters, row->wait_ns);
	print_stacks(page, "released in", row->holders, row->wait_ns);
	if (row->findings->ranked.count)
		text_chain(page, &row->findings->ranked.items[0]);
	page_newline(page);
}

void locks_write_text(const struct view *view, uint64_t top, bool color, FILE *out)
{
	struct page page = { .view = view, .out = out, .color = color };
	_cleanup_(lock_table_deinit) struct lock_table table;
	_cleanup_(summary_deinit) struct summary summary = {};
	bool with_holds = view->capture->holds.count > 1;

	lock_table_init(&table, view, top ?: DEFAULT_EXPLAINED);
	summary_init(&summary, view);

	size_t shown = MIN(table.rows.count, top ?: DEFAULT_ROWS);

	page_print(&page, STYLE_BOLD, "Locks of %s, over %s", view->capture->info.target,
		   format_duration(view->until_ns - view->since_ns).text);
	page_newline(&page);
	page_newline(&page);
	if (!shown)
		page_print(&page, STYLE_GREEN, "No thread slept for a lock.");
	else
		page_print(&page, STYLE_DIM, "%9s %8s %8s %8s%s  lock", "waited", "waits", "p99",
			   "max", with_holds ? "      held    holds      max" : "");
	page_newline(&page);
	for (size_t i = 0; i < shown; i++)
		print_row(&page, &table.rows.items[i], with_holds);
	if (shown < table.rows.count) {
		page_print(&page, STYLE_DIM, "and %zu more: --top N shows them",
			   table.rows.count - shown);
		page_newline(&page);
	}
	page_newline(&page);
	vec_for_each(row, &table.rows)
		if (row->findings)
			print_details(&page, row);
	text_caveats(&page, &summary);
}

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
	json_auto_t *report = json_report(view, &(struct findings){});
	json_t *locks = json_array();

	lock_table_init(&table, view, top ?: JSON_EXPLAINED);
	for (size_t i = 0; i < table.rows.count && (!top || i < top); i++)
		json_array_append_new(locks, json_lock(view, &table.rows.items[i]));
	json_object_del(report, "findings");
	json_object_del(report, "idle_ns");
	json_object_set_new(report, "locks", locks);
	json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(3));
	fputc('\n', out);
}
