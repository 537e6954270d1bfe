#include "render/text/page.h"

#include "base/escape.h"

void page_print(struct page *page, enum style style, const char *format, ...)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1",   [STYLE_DIM] = "2",     [STYLE_RED] = "1;31",
		[STYLE_GREEN] = "32", [STYLE_YELLOW] = "33", [STYLE_MAGENTA] = "35",
		[STYLE_CYAN] = "36",
	};
	_cleanup_free_ char *raw = FORMAT_ARGUMENTS(format);
	_cleanup_free_ char *safe = escape_copy(raw, ESCAPE_TEXT);

	if (page->write)
		page->write(page, style, safe);
	else if (page->color && style != STYLE_PLAIN)
		fprintf(page->out, "\033[%sm%s\033[0m", codes[style], safe);
	else
		fputs(safe, page->out);
	for (const char *at = safe; *at; at++)
		page->column += (*at & 0xc0) != 0x80;
}

void page_newline(struct page *page)
{
	if (page->write)
		page->write(page, STYLE_PLAIN, "\n");
	else
		fputc('\n', page->out);
	page->column = 0;
}

void page_pad(struct page *page, size_t column)
{
	page_print(page, STYLE_PLAIN, "%*s",
		   (int)(page->column < column ? column - page->column : 2), "");
}

struct short_text format_thread_time(uint64_t ns)
{
	return format_time_of("thread", ns);
}

struct short_text format_time_of(const char *unit, uint64_t ns)
{
	double seconds = (double)ns / NS_PER_S;
	int decimals = seconds >= 100 || !ns ? 0 : seconds >= 10 ? 1 : seconds >= 0.1 ? 2 : 3;
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.*f %s-seconds", decimals, seconds, unit);
	return result;
}
