/* What the keys do. */
#include <sys/param.h>
#include <wctype.h>

#include "top/screen/save.h"
#include "top/screen/state.h"
#include "top/screen/terminal.h"
#include "top/table/columns.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
	LONG_STEP = 10,
	FAR = 1 << 24,
	MAX_TYPED = 60,
};

static const uint64_t spans[] = { 1, 5, 15, 30 };

static void set_frozen(struct screen *screen, bool frozen)
{
	screen->frozen = frozen && screen->table;
	screen->frozen_by_panel = false;
	if (!frozen)
		screen_seek(screen, (int64_t)screen->kept.newest);
}

static void freeze(struct screen *screen, int unused)
{
	(void)unused;
	set_frozen(screen, !screen->frozen);
}

/* From now on it keeps to the row that is marked, wherever that moves. */
static const struct row *hold_chosen(struct screen *screen)
{
	_cleanup_vec_ row_list rows = screen_rows(screen);
	size_t index = screen_chosen_index(screen, &rows);

	if (index == rows.count)
		return NULL;
	screen->chosen = rows.items[index]->key;
	return rows.items[index];
}

static void step(struct screen *screen, int count)
{
	int64_t last = (int64_t)screen->last + count * (int64_t)screen->span;

	if (count > 0 && screen->last == screen->kept.newest) {
		set_frozen(screen, false);
		return;
	}
	set_frozen(screen, true);
	if (count < 0 && screen->first <= screen->kept.oldest)
		line_print(&screen->message, STYLE_PLAIN, "Nothing older is kept.");
	else
		screen_seek(screen, last);
}

static void change_span(struct screen *screen, int direction)
{
	size_t index = 0;

	while (spans[index] != screen->span)
		index++;
	if (direction > 0 ? index + 1 < ARRAY_SIZE(spans) : index > 0)
		screen->span = spans[index + direction];
	screen_seek(screen, (int64_t)(screen->frozen ? screen->last : screen->kept.newest));
	line_print(&screen->message, STYLE_PLAIN, "The table covers up to %s.",
		   format_duration(screen->span * screen->options->interval_ns).text);
}

static void move(struct screen *screen, int count)
{
	if (screen->panel != PANEL_TABLE) {
		screen->scroll = MAX((int64_t)screen->scroll + count, 0);
		return;
	}

	_cleanup_vec_ row_list rows = screen_rows(screen);
	size_t index = screen_chosen_index(screen, &rows);
	int64_t wanted = index < rows.count ? (int64_t)index + count : 0;

	if (rows.count)
		screen->chosen =
			wanted < 0 ? 0 : rows.items[MIN((size_t)wanted, rows.count - 1)]->key;
}

static void move_pages(struct screen *screen, int count)
{
	move(screen, count * (int)screen_page_height(screen));
}

static void show_panel(struct screen *screen, int panel)
{
	screen->panel = panel;
	screen->scroll = 0;
}

/* Text that changed every second could not be read. */
static void open_row(struct screen *screen, int unused)
{
	const struct row *row = screen->panel == PANEL_TABLE ? hold_chosen(screen) : NULL;

	(void)unused;
	if (!row)
		return;
	show_panel(screen, row->listeners.count ? PANEL_REQUESTS
			   : row->first         ? PANEL_FINDINGS
						: PANEL_STACKS);
	screen->frozen_by_panel = !screen->frozen;
	screen->frozen = true;
}

static void turn_panel(struct screen *screen, int count)
{
	int panels = PANEL_STACKS - PANEL_REQUESTS + 1;

	if (panel_is_of_row(screen->panel))
		show_panel(screen,
			   PANEL_REQUESTS +
				   ((int)screen->panel - PANEL_REQUESTS + count + panels) % panels);
}

static void step_out(struct screen *screen, int quits)
{
	if (screen->panel != PANEL_TABLE) {
		show_panel(screen, PANEL_TABLE);
		screen->search.count = 0;
		if (screen->frozen_by_panel)
			set_frozen(screen, false);
	} else if (quits) {
		screen->quit = true;
	} else if (screen->filter.count) {
		screen->filter.count = 0;
	} else {
		screen->chosen = 0;
		set_frozen(screen, false);
	}
}

static void toggle_panel(struct screen *screen, int panel)
{
	if ((int)screen->panel == panel)
		step_out(screen, false);
	else
		show_panel(screen, panel);
}

static glyphs *typed_text(struct screen *screen)
{
	return screen->panel == PANEL_TABLE ? &screen->filter : &screen->search;
}

static void start_typing(struct screen *screen, int unused)
{
	(void)unused;
	screen->typing = true;
	typed_text(screen)->count = 0;
}

/* Scrolls to the first match that is at least `skip` lines down, going round at the end. */
static void find_next(struct screen *screen, int skip)
{
	if (screen->panel == PANEL_TABLE || !screen->search.count)
		return;

	_cleanup_(lines_deinit) line_list lines = screen_panel_lines(screen);
	size_t last_scroll = lines.count - MIN(lines.count, screen_page_height(screen));
	size_t from = skip && screen->scroll >= last_scroll ? 0 : screen->scroll + skip;

	for (size_t i = 0; i < lines.count; i++) {
		size_t index = (from + i) % lines.count;

		if (line_find(&lines.items[index], &screen->search, 0) != SIZE_MAX) {
			screen->scroll = index;
			return;
		}
	}
	line_print(&screen->message, STYLE_PLAIN, "Not found.");
}

static void regroup(struct screen *screen, int unused)
{
	(void)unused;
	if (screen->panel != PANEL_TABLE)
		return;
	screen->chosen = 0;
	screen_regroup(screen, (screen->grouping + 1) % GROUPING_COUNT);
	line_print(&screen->message, STYLE_PLAIN, "One row for each %s.",
		   grouping_name(screen->grouping));
}

static void save(struct screen *screen, int unused)
{
	char *path = NULL;

	(void)unused;
	if (!screen->table ||
	    screen_complain(screen, save_anew(screen->table->interval->chunk->capture,
					      screen->options->folder, &path)))
		return;
	vec_push(&screen->saved, path);
	line_print(&screen->message, STYLE_GREEN, "Saved %s", path);
}

static const struct binding {
	uint32_t keys[3];
	int argument;
	void (*act)(struct screen *screen, int argument);
	const char *names, *help; /* of this one, and those after it that have none */
} bindings[] = {
	{ { PRESSED_UP, 'k' },
	  -1,
	  move,
	  "Up Down",
	  "choose a row, or scroll; also k j, PgUp PgDn, Home End" },
	{ { PRESSED_DOWN, 'j' }, 1, move, NULL, NULL },
	{ { PRESSED_PAGE_UP, CONTROL('B') }, -1, move_pages, NULL, NULL },
	{ { PRESSED_PAGE_DOWN, CONTROL('F') }, 1, move_pages, NULL, NULL },
	{ { PRESSED_HOME }, -FAR, move, NULL, NULL },
	{ { PRESSED_END, 'G' }, FAR, move, NULL, NULL },
	{ { '\n', '\r' },
	  0,
	  open_row,
	  "Enter",
	  "open the row: its requests, findings with chains, and stacks" },
	{ { '\t' }, 1, turn_panel, "Tab", "turn from one of those three to the next" },
	{ { PRESSED_BACK_TAB }, -1, turn_panel, NULL, NULL },
	{ { ' ', 'f' }, 0, freeze, "Space", "freeze, or go on; it records meanwhile" },
	{ { PRESSED_LEFT, 'h' },
	  -1,
	  step,
	  "Left Right",
	  "step back through the last minutes, and forth; also h l" },
	{ { PRESSED_RIGHT, 'l' }, 1, step, NULL, NULL },
	{ { '<' }, -LONG_STEP, step, "< >", "ten such steps" },
	{ { '>' }, LONG_STEP, step, NULL, NULL },
	{ { '+', '=' },
	  1,
	  change_span,
	  "+ -",
	  "cover more time or less: 1, 5, 15 or 30 intervals" },
	{ { '-' }, -1, change_span, NULL, NULL },
	{ { '/' },
	  0,
	  start_typing,
	  "/",
	  "keep the rows that match; in an open row find text, and n the next" },
	{ { 'n' }, 1, find_next, NULL, NULL },
	{ { 'g' }, 0, regroup, "g", "group by service, by container or unit, or by process" },
	{ { 's' }, 0, save, "s", "save the time that is shown, for `wallprof report`" },
	{ { 'w' }, PANEL_WARNINGS, toggle_panel, "w", "lost events and warnings" },
	{ { '?' }, PANEL_HELP, toggle_panel, NULL, NULL },
	{ { PRESSED_ESCAPE, PRESSED_BACKSPACE },
	  false,
	  step_out,
	  "Esc",
	  "back: to the table, to all rows, to the present" },
	{ { 'q' }, true, step_out, "q", "back to the table, and from there quit" },
};

line_list keys_help(void)
{
	line_list lines = {};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
		if (!bindings[i].names)
			continue;

		glyphs *line = vec_add(&lines);

		line_print(line, STYLE_BOLD, " %-11s", bindings[i].names);
		line_print(line, STYLE_PLAIN, "%s", bindings[i].help);
	}
	vec_push(&lines, {});
	line_print(vec_add(&lines), STYLE_PLAIN,
		   " ! marks a major cause. The strip above the keys is the chosen row's past.");
	line_print(vec_add(&lines), STYLE_PLAIN,
		   " TIME splits the average request, or else the time that is not idle:");
	line_pad(vec_add(&lines), 3);
	print_bar_legend(&lines.items[lines.count - 1]);
	return lines;
}

/* Returns false for a key that ends the typing, and then does what it always does. */
static bool type(struct screen *screen, uint32_t key)
{
	glyphs *text = typed_text(screen);

	if (key == '\n' || key == '\r' || key == PRESSED_ESCAPE) {
		screen->typing = false;
		text->count = key == PRESSED_ESCAPE ? 0 : text->count;
		find_next(screen, 0);
		return true;
	}
	if (key == PRESSED_BACKSPACE || key == CONTROL('U')) {
		text->count = key == PRESSED_BACKSPACE && text->count ? text->count - 1 : 0;
	} else if (key >= PRESSED_UP) {
		screen->typing = false;
		return false;
	} else if (iswprint(key) && text->count < MAX_TYPED) {
		line_print(text, STYLE_PLAIN, "%lc", (wint_t)key);
	}
	if (screen->panel == PANEL_TABLE)
		screen->chosen = 0;
	return true;
}

void screen_press(struct screen *screen, uint32_t key)
{
	screen->message.count = 0;
	if (screen->typing && type(screen, key))
		return;
	for (const struct binding *binding = bindings; binding < bindings + ARRAY_SIZE(bindings);
	     binding++)
		for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++)
			if (binding->keys[i] == key)
				binding->act(screen, binding->argument);
}
