#include "top/table/details.h"

#include "diagnose/call_path.h"
#include "profile/tree.h"
#include "render/text/causes.h"

#define LEAST_STACK_SHARE 0.01

enum {
	PREVIEW_CAUSES = 4,
	PREVIEW_DIVISOR = 20, /* a smaller part of a request is left out */
	MAX_FINDINGS = 30,
	MAX_SOCKETS = 20,
};

static void print_line(struct page *page, enum style style, const char *text)
{
	page_print(page, style, "%s", text);
	page_newline(page);
}

static void preview_causes(struct page *page, const struct request_group *group)
{
	for (size_t i = 0; i < group->causes.count && i < PREVIEW_CAUSES; i++) {
		const struct cause *cause = &group->causes.items[i];

		if (!i || cause->request_ns > group->mean_ns / PREVIEW_DIVISOR)
			text_cause(page, cause, group->mean_ns, !i);
	}
}

line_list details_preview(const struct top_table *table, const struct row *row)
{
	_cleanup_(diagnosis_destroyp) struct findings *own =
		row->findings ? NULL : row_diagnose(table, row, 0);
	const struct findings *findings = row->findings ?: own;
	struct sheet sheet;

	sheet_init(&sheet, table->interval->view);
	if (row->suspect)
		text_finding(&sheet.page, row->suspect, 1 + row->suspect - findings->ranked.items);
	else if (row->first && row->first->cause)
		preview_causes(&sheet.page, &row_report(row)->all);
	else if (findings->ranked.count)
		text_finding(&sheet.page, findings->ranked.items, 1);
	else
		print_line(&sheet.page, STYLE_DIM,
			   "  Idle throughout. Enter shows where it waits.");
	if (row->stuck && !row_is_major(row) && !row->suspect)
		print_line(&sheet.page, STYLE_YELLOW,
			   "  A request is stuck. Enter, then Tab, shows where the threads wait.");
	return sheet_finish(&sheet);
}

line_list details_requests(const struct top_table *table, const struct row *row)
{
	struct traffic *traffic = table->interval->traffic;
	struct sheet sheet;
	size_t printed = 0;

	sheet_init(&sheet, table->interval->view);
	if (!row->listeners.count) {
		print_line(&sheet.page, STYLE_PLAIN, "No requests came to it in this time.");
		return sheet_finish(&sheet);
	}
	text_scope(&sheet.page, traffic, (struct request_scope){ .service = row->address }, 0);
	vec_for_each(listener, &row->listeners)
		if (*listener != row->address && ++printed < MAX_SOCKETS)
			text_scope(&sheet.page, traffic,
				   (struct request_scope){ .service = *listener }, 0);
	if (row->listeners.count > MAX_SOCKETS)
		page_print(&sheet.page, STYLE_DIM, "and %zu more",
			   row->listeners.count - MAX_SOCKETS);
	return sheet_finish(&sheet);
}

line_list details_findings(const struct top_table *table, const struct row *row)
{
	_cleanup_(diagnosis_destroyp) struct findings *own =
		row->findings ? NULL : row_diagnose(table, row, 0);
	_cleanup_free_ struct time_split *threads =
		xcalloc(table_capture(table)->threads.count, sizeof(*threads));
	struct sheet sheet;

	vec_for_each(thread, &row->threads)
		threads[*thread] = table->summary.threads[*thread];
	sheet_init(&sheet, table->interval->view);
	text_findings(&sheet.page, own ?: row->findings, MAX_FINDINGS);
	text_thread_table(&sheet.page, &(struct summary){ .threads = threads });
	return sheet_finish(&sheet);
}

struct pending_node {
	uint32_t node, depth;
	double total;
};

typedef VEC(struct pending_node) pending_nodes;

static int lightest_first(const void *left, const void *right)
{
	const struct pending_node *a = left, *b = right;

	return COMPARE(a->total, b->total) ?: COMPARE(b->node, a->node);
}

static void push_children(pending_nodes *pending, const struct profile_tree *tree,
			  struct pending_node parent)
{
	const struct tree_node *nodes = tree->nodes.items;
	size_t first = pending->count;

	for (uint32_t id = nodes[parent.node].first_child; id; id = nodes[id].next_sibling)
		if (nodes[id].total >= LEAST_STACK_SHARE * nodes[0].total)
			vec_push(pending, { id, parent.depth + 1, nodes[id].total });
	if (pending->count > first)
		qsort(pending->items + first, pending->count - first, sizeof(parent),
		      lightest_first);
}

/* The child that has nearly all of the time of a path, or 0. */
static uint32_t sole_child(const struct profile_tree *tree, uint32_t node, double total)
{
	const struct tree_node *nodes = tree->nodes.items;
	double least = LEAST_STACK_SHARE * nodes[0].total;

	for (uint32_t id = nodes[node].first_child; id; id = nodes[id].next_sibling)
		if (nodes[id].total > total - least && nodes[id].total > total / 2)
			return id;
	return 0;
}

/* The heaviest call first. Calls that do not branch share a line, so that deep stacks fit. */
static void print_tree(struct page *page, const struct profile_tree *tree)
{
	const struct capture_frame *frames = page->view->capture->frames.items;
	_cleanup_vec_ pending_nodes pending = {};

	push_children(&pending, tree, (struct pending_node){});
	while (pending.count) {
		struct pending_node at = pending.items[--pending.count];
		const char *separator = "";

		page_print(page, STYLE_BOLD, "%*s%3.0f%% %s  ", 2 * (int)(at.depth - 1), "",
			   100 * at.total / tree->nodes.items[0].total,
			   format_duration((uint64_t)at.total).text);
		for (uint32_t id = at.node; id; id = sole_child(tree, id, at.total)) {
			bool kernel = frames[tree->nodes.items[id].frame].kind == FRAME_KERNEL;
			_cleanup_free_ char *name = short_name(profile_tree_name(tree, id));

			page_print(page, kernel ? STYLE_DIM : STYLE_CYAN, "%s%s", separator, name);
			separator = " > ";
			at.node = id;
		}
		page_newline(page);
		push_children(&pending, tree, at);
	}
}

static void print_stacks(struct page *page, const struct row *row, enum profile_kind kind,
			 bool idle)
{
	const struct capture *capture = page->view->capture;
	_cleanup_free_ bool *threads = xcalloc(capture->threads.count, sizeof(*threads));
	_cleanup_free_ struct judgement *events = xcalloc(capture->events.count, sizeof(*events));
	struct view narrowed = *page->view;

	vec_for_each(thread, &row->threads)
		threads[*thread] = true;
	for (uint32_t id = 0; id < capture->events.count; id++) {
		events[id] = narrowed.events[id];
		events[id].verdict =
			threads[capture->events.items[id].thread] && events[id].idle == idle
				? VERDICT_SHOWN
				: VERDICT_FILTERED;
	}
	narrowed.events = events;

	_cleanup_(profile_destroyp) struct profile *profile = profile_create(&narrowed, kind);
	_cleanup_(profile_tree_destroyp) struct profile_tree *tree = profile_tree_of(profile, NULL);

	if (!profile->total_ns)
		return;
	page_print(page, STYLE_BOLD, "%s%s", idle ? "Idle time" : profile_title(capture, kind),
		   idle ? "" : ", without idle time");
	page_print(page, STYLE_PLAIN, ": %s. Calls under 1%% are left out.",
		   format_duration(profile->total_ns).text);
	page_newline(page);
	print_tree(page, tree);
	page_newline(page);
}

line_list details_stacks(const struct top_table *table, const struct row *row)
{
	struct sheet sheet;

	sheet_init(&sheet, table->interval->view);
	print_stacks(&sheet.page, row, PROFILE_WALL, false);
	print_stacks(&sheet.page, row, PROFILE_TASK, false);
	print_stacks(&sheet.page, row, PROFILE_WALL, true);
	if (sheet.lines.count == 1)
		print_line(&sheet.page, STYLE_PLAIN, "No stack of it was sampled in this time.");
	return sheet_finish(&sheet);
}
