#include "top/common/lines.h"

#include <locale.h>
#include <sys/param.h>
#include <wctype.h>

#include "base/escape.h"

enum {
	HANGING_INDENT = 4
};

static bool environment_wants_utf8(void)
{
	static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value)
			return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
	}
	return false;
}

/* ssh passes on locales that the host lacks, and other encodings would load the host's plug-ins. */
void lines_set_locale(void)
{
	if (environment_wants_utf8() && !setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "");
}

static wchar_t stand_in(wchar_t character)
{
	static const wchar_t ours[] = L"█▓▚░▏…─·↑↓←→▁▂▃▄▅▆▇";
	static const char ascii[] = "#+!=|~-.^v<>_.,:;=*";
	const wchar_t *found = wcschr(ours, character);

	return found ? ascii[found - ours] : '?';
}

/* Terminals disagree on marks that take no cell, so those are replaced too. */
static struct glyph glyph_of(wchar_t character, enum style style)
{
	int width = wcwidth(character);

	if (width < 1)
		return (struct glyph){ stand_in(character), 1, style, false };
	return (struct glyph){ character, width, style, false };
}

static void append_escaped(glyphs *line, enum style style, const char *text)
{
	for (uint32_t character; *text;) {
		text += utf8_decode(text, &character);
		vec_push(line, glyph_of((wchar_t)character, style));
	}
}

void line_print(glyphs *line, enum style style, const char *format, ...)
{
	_cleanup_free_ char *raw = FORMAT_ARGUMENTS(format);
	_cleanup_free_ char *safe = escape_copy(raw, ESCAPE_TEXT);

	append_escaped(line, style, safe);
}

void line_append(glyphs *line, const glyphs *more)
{
	vec_for_each(glyph, more)
		vec_push(line, *glyph);
}

void line_pad(glyphs *line, size_t column)
{
	for (size_t width = line_width(line); width < column; width++)
		vec_push(line, glyph_of(' ', STYLE_PLAIN));
}

size_t line_width(const glyphs *line)
{
	size_t width = 0;

	vec_for_each(glyph, line)
		width += glyph->width;
	return width;
}

/* How many glyphs from `first` on fit. */
static size_t count_within(const glyphs *line, size_t first, size_t width)
{
	size_t end = first;

	while (end < line->count && line->items[end].width <= width)
		width -= line->items[end++].width;
	return end - first;
}

void line_cut(glyphs *line, size_t width)
{
	if (count_within(line, 0, width) == line->count)
		return;
	line->count = width ? count_within(line, 0, width - 1) : 0;
	if (!width)
		return;

	struct glyph *last = &line->items[line->count++];

	last->character = glyph_of(L'…', STYLE_PLAIN).character;
	last->width = 1;
}

void line_set_style(glyphs *line, enum style style)
{
	vec_for_each(glyph, line)
		glyph->style = style;
}

void line_reverse(glyphs *line, size_t first, size_t count)
{
	for (size_t i = first; i < line->count && i - first < count; i++)
		line->items[i].reversed = true;
}

size_t line_find(const glyphs *line, const glyphs *wanted, size_t first)
{
	for (size_t at = first; at + wanted->count <= line->count; at++) {
		size_t same = 0;

		while (same < wanted->count && towlower(line->items[at + same].character) ==
						       towlower(wanted->items[same].character))
			same++;
		if (same == wanted->count)
			return at;
	}
	return SIZE_MAX;
}

void line_write(const glyphs *line, struct page *page)
{
	_cleanup_free_ wchar_t *run = xcalloc(line->count + 1, sizeof(*run));
	size_t length = 0, end = line->count;

	while (end && line->items[end - 1].character == ' ')
		end--;
	for (size_t i = 0; i < end; i++) {
		run[length++] = line->items[i].character;
		if (i + 1 < end && line->items[i + 1].style == line->items[i].style)
			continue;
		run[length] = L'\0';
		page_print(page, line->items[i].style, "%ls", run);
		length = 0;
	}
	page_newline(page);
}

static size_t count_spaces(const glyphs *line, size_t first)
{
	size_t end = first;

	while (end < line->count && line->items[end].character == ' ')
		end++;
	return end - first;
}

/* Backs up to a space, unless that would leave half of the line empty. */
static size_t count_to_break(const glyphs *line, size_t first, size_t width)
{
	size_t most = MAX(count_within(line, first, width), 1);

	if (first + most >= line->count)
		return most;
	for (size_t count = most; count > most / 2; count--)
		if (line->items[first + count].character == ' ')
			return count;
	return most;
}

static void wrap_line(const glyphs *line, size_t width, line_list *out)
{
	size_t hanging = MIN(count_spaces(line, 0) + HANGING_INDENT, width / 2);
	size_t first = 0;

	do {
		size_t indent = first ? hanging : 0;
		size_t count = line->count ? count_to_break(line, first, width - indent) : 0;
		glyphs *part = vec_add(out);

		line_pad(part, indent);
		if (count)
			line_append(part, &(glyphs){ line->items + first, count, count });
		first += count;
		first += count_spaces(line, first);
	} while (first < line->count);
}

void lines_wrap(line_list *lines, size_t width)
{
	line_list wrapped = {};

	vec_for_each(line, lines)
		wrap_line(line, width, &wrapped);
	lines_deinit(lines);
	*lines = wrapped;
}

void lines_deinit(line_list *lines)
{
	vec_for_each(line, lines)
		vec_deinit(line);
	vec_deinit(lines);
}

static void write_to_sheet(struct page *page, enum style style, const char *text)
{
	line_list *lines = &((struct sheet *)page)->lines;

	if (*text == '\n')
		vec_push(lines, {});
	else
		append_escaped(&lines->items[lines->count - 1], style, text);
}

void sheet_init(struct sheet *sheet, const struct view *view)
{
	*sheet = (struct sheet){ .page = { .view = view, .write = write_to_sheet } };
	vec_push(&sheet->lines, {});
}

void sheet_deinit(struct sheet *sheet)
{
	lines_deinit(&sheet->lines);
}

line_list sheet_finish(struct sheet *sheet)
{
	line_list lines = sheet->lines;

	while (lines.count && !lines.items[lines.count - 1].count)
		free(lines.items[--lines.count].items);
	sheet->lines = (line_list){};
	return lines;
}
