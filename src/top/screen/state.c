#include "top/screen/state.h"

#include <sys/param.h>

#include "top/table/columns.h"

enum {
	/* A span is diagnosed anew once this part of it is new, so its length costs little. */
	RENEWAL_DIVISOR = 3
};

void screen_init(struct screen *screen, const struct top_options *options, struct history *history)
{
	*screen = (struct screen){ .options = options,
				   .history = history,
				   .trend = xcalloc(1, sizeof(struct trend)),
				   .span = 1 };
}

void screen_deinit(struct screen *screen)
{
	table_destroyp(&screen->table);
	free(screen->trend);
	vec_deinit(&screen->filter);
	vec_deinit(&screen->search);
	vec_deinit(&screen->message);
	vec_for_each(path, &screen->saved)
		free(*path);
	vec_deinit(&screen->saved);
}

bool screen_complain(struct screen *screen, struct error *error)
{
	if (!error)
		return false;
	screen->message.count = 0;
	line_print(&screen->message, STYLE_RED, "%s%s%s", error->message, error->hint ? "; " : "",
		   error->hint ?: "");
	error_destroy(error);
	return true;
}

/* NULL if those intervals are no longer kept, or after a complaint. */
static struct top_table *load_table(struct screen *screen, uint64_t first, uint64_t last)
{
	_cleanup_(chunk_releasep) struct chunk *chunk = NULL;
	struct top_table *table = NULL;

	if (!screen_complain(screen, history_load(screen->history, first, last, &chunk)) && chunk)
		screen_complain(screen, table_create(chunk, screen->grouping, &table));
	return table;
}

static void show_table(struct screen *screen, struct top_table *table, uint64_t first,
		       uint64_t last)
{
	if (!table)
		return;
	table_destroyp(&screen->table);
	screen->table = table;
	screen->first = first;
	screen->last = last;
}

void screen_seek(struct screen *screen, int64_t last)
{
	const struct history_state *kept = &screen->kept;
	int64_t earliest = (int64_t)(kept->oldest + screen->span - 1);
	uint64_t end = MIN((uint64_t)MAX(last, earliest), kept->newest);
	uint64_t first = MAX(end + 1, kept->oldest + screen->span) - screen->span;

	if (first != screen->first || end != screen->last)
		show_table(screen, load_table(screen, first, end), first, end);
}

void screen_regroup(struct screen *screen, enum grouping grouping)
{
	struct top_table *table = NULL;

	screen->grouping = grouping;
	if (screen->table)
		screen_complain(screen,
				table_create(screen->table->interval->chunk, grouping, &table));
	show_table(screen, table, screen->first, screen->last);
}

void screen_update(struct screen *screen)
{
	uint64_t known = screen->kept.newest;

	screen->kept = history_read_state(screen->history);

	uint64_t newest = screen->kept.newest;

	if (newest == known)
		return;

	/* After a stall only the newest is looked at, or the screen might never catch up. */
	_cleanup_(table_destroyp) struct top_table *table = load_table(screen, newest, newest);

	if (table)
		trend_add(screen->trend, newest, table);
	if (screen->frozen)
		return;
	if (screen->span == 1)
		show_table(screen, take_ptr(&table), newest, newest);
	else if (!screen->table || newest >= screen->last + screen->span / RENEWAL_DIVISOR)
		screen_seek(screen, (int64_t)newest);
}

static bool passes_filter(const struct screen *screen, const struct row *row)
{
	_cleanup_vec_ glyphs text = {};

	if (!screen->filter.count)
		return true;
	print_identity(&text, screen->table, row);
	line_print(&text, STYLE_PLAIN, ": ");
	print_first_cause(&text, screen->table, row);
	return line_find(&text, &screen->filter, 0) != SIZE_MAX;
}

row_list screen_rows(const struct screen *screen)
{
	row_list rows = {};

	for (size_t i = 0; screen->table && i < screen->table->rows.count; i++)
		if (passes_filter(screen, &screen->table->rows.items[i]))
			vec_push(&rows, &screen->table->rows.items[i]);
	return rows;
}

size_t screen_chosen_index(const struct screen *screen, const row_list *rows)
{
	size_t index = 0;

	while (screen->chosen && index < rows->count && rows->items[index]->key != screen->chosen)
		index++;
	return index;
}
