/* Text laid out in a terminal's cells. Whatever goes in, only printable characters come out. */
#pragma once

#include <wchar.h>

#include "render/text/page.h"

struct glyph {
	wchar_t character;
	uint8_t width; /* 1 or 2 */
	uint8_t style; /* enum style */
	bool reversed;
};

typedef VEC(struct glyph) glyphs;
typedef VEC(glyphs) line_list;

/* Chooses between UTF-8 and ASCII, by the environment. Call it before any thread starts. */
void lines_set_locale(void);

/* Each appends. Any argument may be raw text. */
_printf_(3, 4) void line_print(glyphs *line, enum style style, const char *format, ...);
void line_append(glyphs *line, const glyphs *more);
void line_pad(glyphs *line, size_t column);

size_t line_width(const glyphs *line);
/* Ends it with an ellipsis if it is wider. */
void line_cut(glyphs *line, size_t width);
void line_set_style(glyphs *line, enum style style);
void line_reverse(glyphs *line, size_t first, size_t count);
/* The index of the first match from `first` on, in any case; or SIZE_MAX. */
size_t line_find(const glyphs *line, const glyphs *wanted, size_t first);
/* With a newline. */
void line_write(const glyphs *line, struct page *page);

/* Breaks long lines between words, and indents what continues them. */
void lines_wrap(line_list *lines, size_t width);
void lines_deinit(line_list *lines);

/* A page of the text report that is written to `lines`, of which the last is the open one. */
struct sheet {
	struct page page;
	line_list lines;
};

void sheet_init(struct sheet *sheet, const struct view *view);
void sheet_deinit(struct sheet *sheet);
/* Hands over the lines, without the blank ones at the end. */
line_list sheet_finish(struct sheet *sheet);
