#include "top/table/columns.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "render/text/causes.h"

enum {
	RATE_WIDTH = 6,
	LATENCY_WIDTH = 7,
	NARROW_TERMINAL = 100,
	MAX_NAME_WIDTH = 40,
};

/* They differ in shape too, for a terminal without colours. */
static const struct {
	const char *name, *block;
	enum style style;
} states[STATE_COUNT] = {
	[STATE_RUNNING] = { "running", "█", STYLE_GREEN },
	[STATE_RUNNABLE] = { "runnable", "▓", STYLE_YELLOW },
	[STATE_THROTTLED] = { "throttled", "▚", STYLE_MAGENTA },
	[STATE_BLOCKED] = { "blocked", "░", STYLE_RED },
};

struct columns columns_within(size_t width)
{
	if (width < NARROW_TERMINAL)
		return (struct columns){ .name_width = MAX(width, 50) * 17 / 80, .bar_width = 8 };
	return (struct columns){ .name_width = MIN(width / 5 + 2, MAX_NAME_WIDTH),
				 .bar_width = 12 };
}

size_t columns_bar_start(struct columns columns)
{
	return 1 + columns.name_width + RATE_WIDTH + 2 * (size_t)LATENCY_WIDTH + 1;
}

/* The port, or the last part of the path. */
static void print_address(glyphs *line, const struct top_table *table, const struct row *row)
{
	const struct capture_service *address = &table_capture(table)->services.items[row->address];
	const char *port = strrchr(address->listen, ':');

	if (row->address)
		line_print(line, STYLE_CYAN, " %s",
			   address->type == RESOURCE_TCP && port ? port
								 : basename(address->listen));
	if (row->listeners.count > 1)
		line_print(line, STYLE_CYAN, "+%zu", row->listeners.count - 1);
}

/* Where room is short, a port stays whole and a path gives way. */
static void print_name(glyphs *line, const struct top_table *table, const struct row *row,
		       size_t width)
{
	_cleanup_vec_ glyphs name = {}, address = {};

	line_print(&name, row_is_idle(row) ? STYLE_DIM : STYLE_BOLD, "%s", row->name);
	print_address(&address, table, row);
	line_cut(&address, MAX(width - MIN(line_width(&name), width),
			       MIN(sizeof(" :65535+1") - 1, width / 2)));
	line_cut(&name, width - line_width(&address));
	line_append(line, &name);
	line_append(line, &address);
}

struct columns columns_for(const struct top_table *table)
{
	struct columns columns = columns_within(80);

	vec_for_each(row, &table->rows) {
		_cleanup_vec_ glyphs name = {};

		print_name(&name, table, row, MAX_NAME_WIDTH);
		if (!row_is_idle(row))
			columns.name_width = MAX(columns.name_width, line_width(&name));
	}
	return columns;
}

void print_period(glyphs *line, const struct top_table *table)
{
	const struct capture_info *info = &table_capture(table)->info;
	time_t end = (time_t)((info->start_unix_ns + info->window_ns) / NS_PER_S);
	char clock[sizeof("23:59:59")];

	strftime(clock, sizeof(clock), "%T", localtime_r(&end, &(struct tm){}));
	line_print(line, STYLE_BOLD, "%s", clock);
	line_print(line, STYLE_PLAIN, ", %.1f s of %s", (double)info->window_ns / NS_PER_S,
		   info->target);
}

void print_bar_legend(glyphs *line)
{
	for (int state = 0; state < STATE_COUNT; state++) {
		line_print(line, states[state].style, "%s%s", state ? "  " : "",
			   states[state].block);
		line_print(line, STYLE_PLAIN, " %s", states[state].name);
	}
}

void print_column_names(glyphs *line, const struct top_table *table, struct columns columns)
{
	static const char *const names[GROUPING_COUNT] = { "SERVICE", "CONTAINER/UNIT", "PROCESS" };

	line_print(line, STYLE_BOLD, " %-*.*s%*s%*s%*s %-*s FIRST CAUSE", (int)columns.name_width,
		   (int)columns.name_width, names[table->grouping], RATE_WIDTH, "REQ/S",
		   LATENCY_WIDTH, "P50", LATENCY_WIDTH, "P99", (int)columns.bar_width, "TIME");
}

static struct short_text format_rate(uint64_t count, uint64_t window_ns)
{
	double rate = (double)count * NS_PER_S / (double)(window_ns ?: 1);
	struct short_text result;

	if (rate >= 99999.5)
		snprintf(result.text, sizeof(result.text), "%.0fk", rate / 1000);
	else
		snprintf(result.text, sizeof(result.text), "%.*f",
			 !count || rate >= 9.95 ? 0
			 : rate >= 0.1          ? 1
						: 2,
			 rate);
	return result;
}

static void print_figures(glyphs *line, const struct top_table *table, const struct row *row)
{
	bool counts = row->requests || row->stuck;
	enum style style = counts ? STYLE_PLAIN : STYLE_DIM;

	line_print(line, style, "%*s", RATE_WIDTH,
		   counts ? format_rate(row->requests, table_capture(table)->info.window_ns).text
			  : "-");
	line_print(line, style, " %*s %*s", LATENCY_WIDTH - 1,
		   row->requests ? format_duration(row->p50_ns).text : "-", LATENCY_WIDTH - 1,
		   row->requests ? format_duration(row->p99_ns).text : "-");
}

/* A request's time fills the bar. So does the time of one thread that is never idle. */
static void print_bar(glyphs *line, const struct top_table *table, const struct row *row,
		      size_t width)
{
	const struct service_report *report = row_report(row);
	double ns[STATE_COUNT], total_ns = 0, passed_ns = 0;
	size_t drawn = 0;

	for (int state = 0; state < STATE_COUNT; state++) {
		ns[state] = (double)(report ? report->all.state_ns : row->time.state_ns)[state];
		if (!report && state == STATE_BLOCKED)
			ns[state] = row->first ? ns[state] - (double)row->time.idle_ns : 0;
		total_ns += ns[state];
	}
	total_ns = fmax(total_ns, report ? 1 : (double)table_capture(table)->info.window_ns);
	for (int state = 0; state < STATE_COUNT; state++)
		for (passed_ns += ns[state];
		     (double)drawn + 0.5 < passed_ns / total_ns * (double)width; drawn++)
			line_print(line, states[state].style, "%s", states[state].block);
	line_print(line, STYLE_PLAIN, "%*s", (int)(width - drawn), "");
}

void print_first_cause(glyphs *line, const struct top_table *table, const struct row *row)
{
	_cleanup_(sheet_deinit) struct sheet sheet;
	struct page *page = &sheet.page;
	const struct cause *cause = row->first ? row->first->cause : NULL;
	/* Such as one that was read before the recording began, by a thread unknown. */
	bool unexplained = row->stuck && !row_is_major(row);

	sheet_init(&sheet, table->interval->view);
	if (unexplained)
		page_print(page, STYLE_PLAIN, "%" PRIu64 " stuck: ", row->stuck);
	else if (row->first && !row_is_major(row))
		page_print(page, STYLE_PLAIN, "healthy: ");
	if (row->suspect || row->sleeper)
		page_print(page, STYLE_PLAIN, "maybe ");
	else if (row->culprit)
		page_print(page, STYLE_PLAIN, "in %s, ", row->culprit);
	if (row->suspect)
		text_finding_subject(page, row->suspect);
	else if (row->sleeper)
		page_print(page, STYLE_PLAIN, "sleep in %s", row->sleeper);
	else if (cause)
		text_cause_subject(page, STYLE_PLAIN, cause);
	else if (row->first)
		text_finding_subject(page, row->first);
	else if (row->requests && !unexplained)
		page_print(page, STYLE_PLAIN, "healthy");
	else if (row->idle_reason > REASON_PRESET)
		page_print(page, STYLE_PLAIN, "idle: %s", reason_text(row->idle_reason));
	else
		page_print(page, STYLE_PLAIN, "idle");
	line_set_style(sheet.lines.items, row_is_major(row) ? STYLE_RED
					  : unexplained     ? STYLE_YELLOW
							    : STYLE_DIM);
	line_append(line, sheet.lines.items);
}

void print_row(glyphs *line, const struct top_table *table, const struct row *row,
	       struct columns columns)
{
	line_print(line, STYLE_RED, "%s", row_is_major(row) ? "!" : " ");
	print_name(line, table, row, columns.name_width);
	line_pad(line, 1 + columns.name_width);
	print_figures(line, table, row);
	line_print(line, STYLE_PLAIN, " ");
	print_bar(line, table, row, columns.bar_width);
	line_print(line, STYLE_PLAIN, " ");
	print_first_cause(line, table, row);
}

void print_identity(glyphs *line, const struct top_table *table, const struct row *row)
{
	line_print(line, STYLE_BOLD, "%s", row->name);
	if (row->address)
		line_print(line, STYLE_PLAIN, " on %s",
			   table_capture(table)->services.items[row->address].listen);
	line_print(line, STYLE_PLAIN, ", pid %u", row->pid);
	if (row->process_count > 1)
		line_print(line, STYLE_PLAIN, " and %u more", row->process_count - 1);
	line_print(line, STYLE_PLAIN, ", %zu thread%s", row->threads.count,
		   plural(row->threads.count));
	for (enum service_label label = LABEL_COMM + 1; label < LABEL_COUNT; label++)
		if (*row->service->labels[label])
			line_print(line, STYLE_PLAIN, ", %s %s", service_label_names[label],
				   row->service->labels[label]);
}
