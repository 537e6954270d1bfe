/* How the threads' time splits: in all, and thread by thread. */
#include <ctype.h>

#include "diagnose/findings.h"
#include "model/task_runtime.h"
#include "render/text/page.h"

enum {
	PART_IDLE = STATE_COUNT, /* follows the states, whose blocked time is then without it */
	PART_COUNT,
	BAR_WIDTH = 40,
	MAX_ROWS = 12,
	QUEUED_DIVISOR = 20,
	IDLE_DIVISOR = 500, /* a thread with less of its time in anything else is idle throughout */
};

static const struct {
	const char *name;
	enum style style;
} parts[PART_COUNT] = {
	{ "running", STYLE_GREEN }, { "runnable", STYLE_YELLOW }, { "throttled", STYLE_MAGENTA },
	{ "blocked", STYLE_RED },   { "idle", STYLE_DIM },
};

static uint64_t part_ns(const struct time_split *split, int part)
{
	if (part == PART_IDLE)
		return split->idle_ns;
	return split->state_ns[part] - (part == STATE_BLOCKED ? split->idle_ns : 0);
}

static double part_share(const struct time_split *split, int part)
{
	double share = (double)part_ns(split, part) / (double)(split->wall_ns ?: 1);

	return share < 1 ? share : 1;
}

static uint64_t active_ns(const struct time_split *split)
{
	return split->wall_ns > split->idle_ns ? split->wall_ns - split->idle_ns : 0;
}

static bool is_nearly_idle(const struct time_split *split)
{
	uint64_t queued_ns = split->state_ns[STATE_RUNNABLE];

	/* On a busy machine even a timer's tick queues for a CPU. */
	return queued_ns <= split->wall_ns / QUEUED_DIVISOR &&
	       active_ns(split) <= queued_ns + split->wall_ns / IDLE_DIVISOR;
}

static uint64_t delay_ns(const struct time_split *split)
{
	return part_ns(split, STATE_RUNNABLE) + part_ns(split, STATE_THROTTLED) +
	       part_ns(split, STATE_BLOCKED);
}

static int compare_delays(const void *left, const void *right)
{
	return COMPARE(delay_ns(left), delay_ns(right));
}

static void print_bar(struct page *page, const struct time_split *split, int part)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	static const char full[] = "████████████████████████████████████████";
	int length = (int)(part_share(split, part) * BAR_WIDTH * 8);

	page_print(page, STYLE_PLAIN, "  %-9s %5.1f%% %8s", parts[part].name,
		   100 * part_share(split, part), format_duration(part_ns(split, part)).text);
	if (length)
		page_print(page, parts[part].style, "  %.*s%s", length / 8 * (int)strlen("█"), full,
			   eighths[length % 8]);
	page_newline(page);
}

/* Idle time is left out, so that the size of a pool changes nothing. Tasks that wait count. */
static void print_bars(struct page *page, struct time_split split, const struct summary *summary)
{
	split.state_ns[STATE_BLOCKED] += summary->blocked_tasks_ns - split.idle_ns;
	split.wall_ns = active_ns(&split) + summary->blocked_tasks_ns;
	split.idle_ns = 0;
	for (int part = 0; part < STATE_COUNT; part++)
		if (part != STATE_THROTTLED || split.state_ns[part])
			print_bar(page, &split, part);
	page_print(page, STYLE_DIM, "  Idle time is left out.");
	if (summary->blocked_tasks_ns)
		page_print(page, STYLE_DIM, " Of the blocked time, %s is that of %s.",
			   format_duration(summary->blocked_tasks_ns).text,
			   task_traits_of_all(page->view->capture)->plural);
	page_newline(page);
}

static void print_target(struct page *page)
{
	const struct view *view = page->view;
	const struct capture *capture = view->capture;
	_cleanup_(map_deinit) struct map processes = {};
	const struct capture_process *first = NULL;

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		if (!view->selected[id])
			continue;
		map_insert(&processes, capture->threads.items[id].process);
		first = first ?: capture_thread_process(capture, id);
	}
	if (first && processes.count == 1) {
		page_print(page, STYLE_BOLD, "%s (pid %u)", first->comm, first->pid);
		text_container(page, STYLE_BOLD, first);
	} else {
		page_print(page, STYLE_BOLD, "%s", capture->info.target);
	}
	if (view->ranged)
		page_print(page, STYLE_PLAIN, ", from %s to %s of",
			   format_duration(view->since_ns).text,
			   format_duration(view->until_ns).text);
	page_print(page, STYLE_PLAIN, "%s %s", view->ranged ? "" : ",",
		   format_duration(capture->info.window_ns).text);
	if (processes.count > 1)
		page_print(page, STYLE_PLAIN, ", %zu processes", processes.count);
}

void text_overview(struct page *page, const struct summary *summary)
{
	struct time_split active = {}, resting = {};
	_cleanup_vec_ VEC(struct time_split) splits = {};
	uint64_t major_ns = least_major_wait_ns(page->view);
	size_t idle = 0;

	for (uint32_t id = 1; id < page->view->capture->threads.count; id++)
		if (summary->threads[id].wall_ns)
			vec_push(&splits, summary->threads[id]);
	vec_sort(&splits, compare_delays);
	/* The little that each of a crowd loses adds up, and the bars must not leave out a finding.
	 */
	vec_for_each(split, &splits) {
		bool rests =
			is_nearly_idle(split) && delay_ns(&resting) + delay_ns(split) < major_ns;

		idle += rests;
		time_split_add(rests ? &resting : &active, split);
	}

	size_t threads = splits.count;

	print_target(page);
	page_print(page, STYLE_PLAIN, ", %zu thread%s", threads, plural(threads));
	if (idle && idle < threads)
		page_print(page, STYLE_PLAIN, " (%zu idle throughout, not in these bars)", idle);
	page_newline(page);
	page_newline(page);

	if (threads)
		print_bars(page, idle < threads ? active : resting, summary);
	if (threads && page->view->ranged) {
		page_print(page, STYLE_DIM, "  Within a range of time, these are estimates.");
		page_newline(page);
	}
	if (threads)
		page_newline(page);
}

struct row {
	struct time_split split;
	uint32_t thread, count; /* the first, and how many */
	int name_length;        /* of the part of its name that all share */
	bool names_differ;
};

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(active_ns(&b->split), active_ns(&a->split)) ?: COMPARE(a->thread, b->thread);
}

struct thread_table {
	VEC(struct row) rows;
	bool throttled;
};

/* Where threads are many, "worker-1" and "worker-2" share a row. */
static void fill_table(struct thread_table *table, const struct view *view,
		       const struct summary *summary)
{
	const struct capture *capture = view->capture;
	_cleanup_(intern_deinit) struct intern names = {};
	size_t threads = 0;

	for (uint32_t id = 1; id < capture->threads.count; id++)
		threads += summary->threads[id].wall_ns != 0;
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const char *comm = capture->threads.items[id].comm;
		int length = (int)strlen(comm);

		if (!summary->threads[id].wall_ns)
			continue;
		while (length && isdigit((uint8_t)comm[length - 1]))
			length--;

		size_t number = threads > MAX_ROWS ? intern_bytes(&names, comm, length)
						   : table->rows.count + 1;

		if (number > table->rows.count)
			vec_push(&table->rows, { .thread = id, .name_length = length });

		struct row *row = &table->rows.items[number - 1];

		row->count++;
		row->names_differ |= comm != capture->threads.items[row->thread].comm;
		time_split_add(&row->split, &summary->threads[id]);
		table->throttled |= summary->threads[id].state_ns[STATE_THROTTLED] != 0;
	}
	vec_sort(&table->rows, compare_rows);
}

static void print_shares(struct page *page, const struct thread_table *table,
			 const struct time_split *split)
{
	for (int part = 0; part < PART_COUNT; part++) {
		double percent = 100 * part_share(split, part);

		if (part == STATE_THROTTLED && !table->throttled)
			continue;
		if (percent < 0.05)
			page_print(page, STYLE_DIM, "%10s", "-");
		else
			page_print(page, STYLE_PLAIN, "%9.1f%%", percent);
	}
}

static void print_row(struct page *page, const struct thread_table *table, const struct row *row)
{
	const struct capture_thread *thread = &page->view->capture->threads.items[row->thread];

	print_shares(page, table, &row->split);
	if (row->names_differ)
		page_print(page, STYLE_PLAIN, "  %.*s*", row->name_length, thread->comm);
	else
		page_print(page, STYLE_PLAIN, "  %s", thread->comm);
	if (row->count > 1)
		page_print(page, STYLE_DIM, " (%u threads)", row->count);
	else
		page_print(page, STYLE_DIM, " (tid %u)", thread->tid);
	page_newline(page);
}

void text_thread_table(struct page *page, const struct summary *summary)
{
	struct thread_table table = {};
	struct row rest = {};

	fill_table(&table, page->view, summary);
	if (!table.rows.count)
		return;
	for (int part = 0; part < PART_COUNT; part++)
		if (part != STATE_THROTTLED || table.throttled)
			page_print(page, STYLE_BOLD, "%10s", parts[part].name);
	page_print(page, STYLE_BOLD, "  thread");
	page_newline(page);
	vec_for_each(row, &table.rows) {
		if (row - table.rows.items < MAX_ROWS) {
			print_row(page, &table, row);
		} else {
			rest.count += row->count;
			time_split_add(&rest.split, &row->split);
		}
	}
	if (rest.count) {
		print_shares(page, &table, &rest.split);
		page_print(page, STYLE_DIM, "  %u other thread%s", rest.count, plural(rest.count));
		page_newline(page);
	}
	page_newline(page);
	vec_deinit(&table.rows);
}
