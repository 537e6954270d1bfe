#include "render/locks.h"

#include <inttypes.h>
#include <sys/param.h>

#include "diagnose/lock_table.h"
#include "render/text/page.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_EXPLAINED = 5,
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
