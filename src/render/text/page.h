/* What the parts of the text report share. */
#pragma once

#include "base/units.h"
#include "diagnose/findings.h"
#include "diagnose/summary.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_GREEN,
	STYLE_YELLOW,
	STYLE_MAGENTA,
	STYLE_CYAN,
};

struct page {
	const struct view *view;
	FILE *out;
	bool color;
	size_t column;
	/* If it is set, this gets the escaped text and each "\n", in place of `out`. */
	void (*write)(struct page *page, enum style style, const char *text);
};

/* Escapes all that it prints, so any argument may be raw text, and no newline gets through. */
_printf_(3, 4) void page_print(struct page *page, enum style style, const char *format, ...);
void page_newline(struct page *page);
/* Spaces up to the column, or two if the line is that long already. */
void page_pad(struct page *page, size_t column);

/* "8.62 thread-seconds". Use it within one expression. */
struct short_text format_thread_time(uint64_t ns);
/* Likewise for another unit, such as "task". */
struct short_text format_time_of(const char *unit, uint64_t ns);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The first `top` findings that matter (0: a default), each with its chain and advice. */
void text_findings(struct page *page, const struct findings *findings, uint64_t top);
void text_finding(struct page *page, const struct finding *finding, size_t number);
/* "lock stock_lock", "sleep in tape_seek". */
void text_finding_subject(struct page *page, const struct finding *finding);
/* The lines from a finding to its root cause. */
void text_chain(struct page *page, const struct finding *finding);
/* A line with the call path of a user stack, if it has one. */
void text_path(struct page *page, size_t indent, const char *label, uint32_t stack);
/* " in container [POD/]NAME", if the process is in one. */
void text_container(struct page *page, enum style style, const struct capture_process *process);
/* One of `count` threads. If it is of the same process as `beside`, it goes by its tid alone. */
void text_thread(struct page *page, uint32_t id, uint32_t beside, uint32_t count);
/* `top` bounds the findings, the labels and the slowest requests; 0 gives the defaults. */
void text_requests(struct page *page, uint64_t top);
/* The sampling threshold, the losses and the notes. */
void text_caveats(struct page *page, const struct summary *summary);
/* The line on the target, and the bars of its time. */
void text_overview(struct page *page, const struct summary *summary);
void text_thread_table(struct page *page, const struct summary *summary);
