/* What the screen shows, and how the user has set it. It knows nothing of the terminal. */
#pragma once

#include "top/common/history.h"
#include "top/common/options.h"
#include "top/screen/trend.h"

enum panel {
	PANEL_TABLE,
	/* Of the chosen row: */
	PANEL_REQUESTS,
	PANEL_FINDINGS,
	PANEL_STACKS,

	PANEL_WARNINGS,
	PANEL_HELP,
};

struct screen {
	const struct top_options *options;
	struct history *history;
	struct history_state kept;
	struct trend *trend;
	size_t width, height;

	struct top_table *table; /* NULL until the first interval is over */
	uint64_t first, last;    /* the numbers of its intervals */
	uint64_t span;           /* how many it is to have */
	enum grouping grouping;
	bool frozen;
	bool frozen_by_panel; /* so it goes on when the panel is closed */

	enum panel panel;
	uint64_t chosen;  /* a row's key; 0 follows the first */
	size_t first_row; /* that is in view */
	size_t scroll;    /* of a panel, in lines */
	glyphs filter;    /* of the rows */
	glyphs search;    /* in a panel */
	bool typing;      /* one of those two */

	glyphs message;    /* until the next key */
	VEC(char *) saved; /* paths */
	bool quit;
};

typedef VEC(const struct row *) row_list;

void screen_init(struct screen *screen, const struct top_options *options, struct history *history);
void screen_deinit(struct screen *screen);

/* Takes in the history's news. */
void screen_update(struct screen *screen);
/* Shows the span that ends with this interval, or with the nearest that is kept. */
void screen_seek(struct screen *screen, int64_t last);
void screen_regroup(struct screen *screen, enum grouping grouping);
/* Shows the error, and destroys it. NULL is no error. Returns whether there was one. */
bool screen_complain(struct screen *screen, struct error *error);

/* The rows that the filter leaves. The caller frees the list. */
row_list screen_rows(const struct screen *screen);
/* The index of the chosen one, or the count if it is not among them. */
size_t screen_chosen_index(const struct screen *screen, const row_list *rows);

static inline bool panel_is_of_row(enum panel panel)
{
	return panel >= PANEL_REQUESTS && panel <= PANEL_STACKS;
}

/* keys.c: a character or a special_key. */
void screen_press(struct screen *screen, uint32_t key);
line_list keys_help(void);

/* draw.c. The caller frees the lines. */
line_list screen_draw(struct screen *screen);
/* All of the open panel's text, wrapped. */
line_list screen_panel_lines(const struct screen *screen);
/* How many rows, or lines of a panel, are in view. */
size_t screen_page_height(const struct screen *screen);
