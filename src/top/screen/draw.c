/* The screen's layout: a title, then the table or a panel, then a strip, a notice and the keys. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "profile/profile.h"
#include "top/screen/last_resort.h"
#include "top/screen/state.h"
#include "top/table/columns.h"
#include "top/table/details.h"

enum {
	HEAD_LINES = 2,
	FOOT_LINES = 2,
	LEAST_HEIGHT_FOR_PREVIEW = 16,
	MAX_PREVIEW_LINES = 16,
	TREND_LABEL_WIDTH = 16,
};

static size_t minus(size_t number, size_t other)
{
	return number > other ? number - other : 0;
}

/* With the rule above it. */
static size_t preview_height(const struct screen *screen)
{
	if (screen->panel != PANEL_TABLE || screen->height < LEAST_HEIGHT_FOR_PREVIEW)
		return 0;
	return MIN(screen->height * 3 / 8, MAX_PREVIEW_LINES);
}

size_t screen_page_height(const struct screen *screen)
{
	return MAX(minus(screen->height, HEAD_LINES + FOOT_LINES + preview_height(screen)), 1);
}

/* Appends `right` so that it ends at the edge, and cuts the line to make room. */
static void align_right(glyphs *line, const glyphs *right, size_t width)
{
	line_cut(line, minus(width, line_width(right) + 1));
	line_pad(line, minus(width, line_width(right)));
	line_append(line, right);
}

/* Such as a missing capability. Those that start with a count are on the panel all the same. */
static size_t count_warnings(const struct screen *screen)
{
	const struct capture *capture = screen->table ? table_capture(screen->table) : NULL;
	_cleanup_free_ char *held = stderr_held();
	size_t count = 0;

	for (size_t id = 1; capture && id < capture->notes.count; id++)
		count += !isdigit((uint8_t)*capture->notes.items[id].text);
	for (const char *at = held; (at = strchr(at, '\n')); at++)
		count++;
	return count;
}

static void draw_title(const struct screen *screen, glyphs *line)
{
	_cleanup_vec_ glyphs right = {};
	uint64_t behind = screen->kept.newest - screen->last;
	size_t warnings = count_warnings(screen);

	line_print(line, STYLE_BOLD, "wallprof top  ");
	if (screen->table)
		print_period(line, screen->table);
	if (screen->kept.lost_events)
		line_print(&right, STYLE_YELLOW, "%" PRIu64 " lost (w)  ",
			   screen->kept.lost_events);
	else if (warnings)
		line_print(&right, STYLE_YELLOW, "%zu warning%s (w)  ", warnings, plural(warnings));
	if (screen->kept.phase == HISTORY_TARGET_GONE)
		line_print(&right, STYLE_RED, "the target is gone%s", screen->frozen ? "  " : "");
	else if (!screen->frozen)
		line_print(&right, STYLE_GREEN, "live");

	size_t first = right.count;

	if (screen->frozen && behind)
		line_print(&right, STYLE_YELLOW, " frozen, %s ago ",
			   format_duration(behind * screen->options->interval_ns).text);
	else if (screen->frozen)
		line_print(&right, STYLE_YELLOW, " frozen ");
	line_reverse(&right, first, SIZE_MAX);
	align_right(line, &right, screen->width);
}

/* Colours would make a patchwork of the bar that marks it, and its own bar a negative. */
static void mark_row(glyphs *line, struct columns columns, size_t width)
{
	size_t at = 0, bar = columns_bar_start(columns);

	line_cut(line, width);
	line_pad(line, width);
	vec_for_each(glyph, line) {
		if (at < bar || at >= bar + columns.bar_width)
			*glyph =
				(struct glyph){ glyph->character, glyph->width, STYLE_PLAIN, true };
		at += glyph->width;
	}
}

static void draw_rows(struct screen *screen, const row_list *rows, size_t chosen, line_list *lines)
{
	struct columns columns = columns_within(screen->width);
	size_t height = screen_page_height(screen);

	if (chosen < rows->count)
		screen->first_row = MAX(MIN(screen->first_row, chosen), minus(chosen + 1, height));
	screen->first_row = MIN(screen->first_row, minus(rows->count, height));
	print_column_names(vec_add(lines), screen->table, columns);
	for (size_t i = screen->first_row; i < MIN(rows->count, screen->first_row + height); i++) {
		glyphs *line = vec_add(lines);

		print_row(line, screen->table, rows->items[i], columns);
		if (i == chosen)
			mark_row(line, columns, screen->width);
	}
	if (!rows->count)
		line_print(vec_add(lines), STYLE_DIM, " %s",
			   screen->table->rows.count ? "No row matches. Esc shows them all."
						     : "No process matches, so far.");
}

static void fill_to(line_list *lines, size_t count)
{
	while (lines->count > count)
		free(lines->items[--lines->count].items);
	while (lines->count < count)
		vec_push(lines, {});
}

static void draw_preview(const struct screen *screen, const row_list *rows, size_t chosen,
			 line_list *lines)
{
	size_t below = minus(rows->count, screen->first_row + screen_page_height(screen));
	_cleanup_vec_ glyphs right = {};
	glyphs *rule = vec_add(lines);

	if (below)
		line_print(&right, STYLE_DIM, " %zu more ↓", below);
	if (chosen < rows->count) {
		line_print(rule, STYLE_DIM, "─ ");
		print_identity(rule, screen->table, rows->items[chosen]);
		line_print(rule, STYLE_DIM, " ");
	}
	line_cut(rule, minus(screen->width, line_width(&right)));
	for (size_t at = line_width(rule) + line_width(&right); at < screen->width; at++)
		line_print(rule, STYLE_DIM, "─");
	line_append(rule, &right);
	if (chosen == rows->count)
		return;

	_cleanup_(lines_deinit) line_list preview =
		details_preview(screen->table, rows->items[chosen]);

	lines_wrap(&preview, screen->width);
	vec_for_each(line, &preview)
		line_append(vec_add(lines), line);
}

static line_list warning_lines(const struct screen *screen)
{
	_cleanup_free_ char *held = stderr_held();
	char *rest = held;
	struct sheet sheet;

	sheet_init(&sheet, screen->table ? screen->table->interval->view : NULL);
	page_print(&sheet.page, STYLE_PLAIN, "%" PRIu64 " event%s lost since top started.",
		   screen->kept.lost_events, screen->kept.lost_events == 1 ? " was" : "s were");
	page_newline(&sheet.page);
	for (const char *text; (text = strtok_r(NULL, "\n", &rest));) {
		page_print(&sheet.page, STYLE_YELLOW, "%s", text);
		page_newline(&sheet.page);
	}
	if (screen->table) {
		page_newline(&sheet.page);
		page_print(&sheet.page, STYLE_BOLD, "In the time that is shown:");
		page_newline(&sheet.page);
		text_caveats(&sheet.page, &screen->table->summary);
	}
	return sheet_finish(&sheet);
}

static const struct {
	const char *name;
	line_list (*of_row)(const struct top_table *table, const struct row *row);
} panels[] = {
	[PANEL_REQUESTS] = { "Requests", details_requests },
	[PANEL_FINDINGS] = { "Findings", details_findings },
	[PANEL_STACKS] = { "Stacks", details_stacks },
	[PANEL_WARNINGS] = { "Lost events and warnings", NULL },
	[PANEL_HELP] = { "Keys", NULL },
};

static const struct row *chosen_row(const struct screen *screen)
{
	_cleanup_vec_ row_list rows = screen_rows(screen);
	size_t index = screen_chosen_index(screen, &rows);

	return index < rows.count ? rows.items[index] : NULL;
}

line_list screen_panel_lines(const struct screen *screen)
{
	const struct row *row = chosen_row(screen);
	line_list lines = {};

	if (!panel_is_of_row(screen->panel))
		lines = screen->panel == PANEL_HELP ? keys_help() : warning_lines(screen);
	else if (row)
		lines = panels[screen->panel].of_row(screen->table, row);
	else
		line_print(vec_add(&lines), STYLE_DIM, "It has no row at this time.");
	lines_wrap(&lines, screen->width);
	return lines;
}

static void draw_tabs(const struct screen *screen, const struct row *row, glyphs *line)
{
	bool of_row = panel_is_of_row(screen->panel);

	for (enum panel panel = PANEL_REQUESTS; panel < ARRAY_SIZE(panels); panel++) {
		size_t first = line->count;

		if (panel != screen->panel && !(of_row && panel_is_of_row(panel)))
			continue;
		line_print(line, STYLE_PLAIN, " %s ", panels[panel].name);
		if (panel == screen->panel)
			line_reverse(line, first, SIZE_MAX);
	}
	line_print(line, STYLE_PLAIN, " ");
	if (of_row && row)
		print_identity(line, screen->table, row);
}

static void draw_panel(struct screen *screen, const struct row *row, line_list *lines)
{
	_cleanup_(lines_deinit) line_list all = screen_panel_lines(screen);
	_cleanup_vec_ glyphs right = {};
	size_t height = screen_page_height(screen);
	const glyphs *wanted = &screen->search;

	screen->scroll = MIN(screen->scroll, minus(all.count, height));

	size_t end = MIN(all.count, screen->scroll + height);

	if (all.count > height)
		line_print(&right, STYLE_DIM, "%zu/%zu", end, all.count);
	draw_tabs(screen, row, vec_add(lines));
	align_right(&lines->items[lines->count - 1], &right, screen->width);
	for (size_t i = screen->scroll; i < end; i++) {
		glyphs *line = vec_add(lines);

		line_append(line, &all.items[i]);
		for (size_t at = 0; wanted->count && (at = line_find(line, wanted, at)) != SIZE_MAX;
		     at += wanted->count)
			line_reverse(line, at, wanted->count);
	}
}

/* It ends with the newest interval, unless the one that is shown would then be out of sight. */
static void draw_trend(const struct screen *screen, const struct row *row, glyphs *line)
{
	size_t length = MIN(minus(screen->width, TREND_LABEL_WIDTH), TREND_LENGTH);
	uint64_t last = MIN(screen->kept.newest, screen->last + minus(length, 1));
	uint64_t first = MAX(minus(last + 1, length), screen->kept.oldest);
	_cleanup_vec_ glyphs strip = {};
	struct short_text label = trend_print(&strip, screen->trend, row->key, first, last);

	if (screen->frozen && screen->last >= first)
		line_reverse(&strip, minus(screen->first, first),
			     screen->last + 1 - MAX(screen->first, first));
	line_print(line, STYLE_DIM, " %s", label.text);
	line_pad(line, minus(screen->width, strip.count));
	line_append(line, &strip);
}

static void draw_notice(const struct screen *screen, const struct row *row, glyphs *line)
{
	_cleanup_free_ char *losses =
		screen->table ? profile_loss_note(table_capture(screen->table)) : NULL;

	if (losses)
		line_print(line, STYLE_YELLOW, "%s", losses);
	else if (row)
		draw_trend(screen, row, line);
}

static void draw_keys(const struct screen *screen, glyphs *line)
{
	static const char *const of_table[] = { "?",  "keys", "Enter", "open",   "Space", "freeze",
						"←→", "time", "/",     "search", "g",     "group",
						"s",  "save", "q",     "quit",   NULL };
	static const char *const of_row[] = { "?",      "keys", "Tab",  "next", "↑↓",
					      "scroll", "←→",   "time", "/",    "search",
					      "s",      "save", "Esc",  "back", NULL };
	static const char *const of_text[] = { "↑↓", "scroll", "Esc", "back", NULL };
	const glyphs *typed = screen->panel == PANEL_TABLE ? &screen->filter : &screen->search;

	if (screen->typing || typed->count) {
		line_print(line, STYLE_CYAN, "/");
		line_append(line, typed);
		line_print(line, STYLE_PLAIN, "  ");
		line_reverse(line, line->count - 2, screen->typing);
	}
	for (const char *const *word = screen->panel == PANEL_TABLE     ? of_table
				       : panel_is_of_row(screen->panel) ? of_row
									: of_text;
	     *word && !screen->typing; word += 2) {
		line_print(line, STYLE_BOLD, "%s", word[0]);
		line_print(line, STYLE_DIM, " %s  ", word[1]);
	}
}

/* A long one, such as a path or an error with its cure, takes the lines above too. */
static void draw_message(const struct screen *screen, line_list *lines)
{
	_cleanup_(lines_deinit) line_list message = {};

	line_append(vec_add(&message), &screen->message);
	lines_wrap(&message, screen->width);
	fill_to(lines, minus(screen->height, message.count));
	vec_for_each(line, &message)
		line_append(vec_add(lines), line);
}

line_list screen_draw(struct screen *screen)
{
	_cleanup_vec_ row_list rows = screen_rows(screen);
	size_t chosen = screen_chosen_index(screen, &rows);
	const struct row *row = chosen < rows.count ? rows.items[chosen] : NULL;
	line_list lines = {};

	draw_title(screen, vec_add(&lines));
	if (screen->panel != PANEL_TABLE) {
		draw_panel(screen, row, &lines);
	} else if (screen->table) {
		draw_rows(screen, &rows, chosen, &lines);
		fill_to(&lines, HEAD_LINES + screen_page_height(screen));
		if (preview_height(screen))
			draw_preview(screen, &rows, chosen, &lines);
	} else {
		line_print(vec_add(&lines), STYLE_DIM, " Recording…");
	}
	fill_to(&lines, minus(screen->height, FOOT_LINES));
	draw_notice(screen, row, vec_add(&lines));
	draw_keys(screen, vec_add(&lines));
	if (screen->message.count)
		draw_message(screen, &lines);
	fill_to(&lines, screen->height);
	vec_for_each(line, &lines)
		line_cut(line, screen->width);
	return lines;
}
