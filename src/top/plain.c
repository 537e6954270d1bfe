#include "top/plain.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>

#include "profile/profile.h"
#include "render/message.h"
#include "top/table/columns.h"

enum {
	/* Idle rows are printed only while the table has no more than these. */
	FEW_ROWS = 10,
	MAX_NOTES = 20,
};

struct printer {
	struct page page;
	struct intern notes; /* those that were printed */
};

static void printer_deinit(struct printer *printer)
{
	intern_deinit(&printer->notes);
}

static void flush_line(glyphs *line, struct page *page)
{
	line_write(line, page);
	line->count = 0;
}

static void print_table(struct page *page, const struct top_table *table)
{
	struct columns columns = columns_for(table);
	_cleanup_free_ char *losses = profile_loss_note(table_capture(table));
	_cleanup_vec_ glyphs line = {};
	size_t left_out = 0;

	print_period(&line, table);
	flush_line(&line, page);
	print_column_names(&line, table, columns);
	flush_line(&line, page);
	vec_for_each(row, &table->rows) {
		if (row_is_idle(row) && row - table->rows.items >= FEW_ROWS) {
			left_out++;
			continue;
		}
		print_row(&line, table, row, columns);
		flush_line(&line, page);
	}
	if (left_out || !table->rows.count) {
		if (left_out)
			line_print(&line, STYLE_DIM, " and %zu more, all idle", left_out);
		else
			line_print(&line, STYLE_DIM, " no process matches");
		flush_line(&line, page);
	}
	if (losses) {
		line_print(&line, STYLE_YELLOW, "Lost: %s.", losses);
		flush_line(&line, page);
	}
	page_newline(page);
}

/* Those that start with a count would come again with every interval. */
static void print_new_notes(struct printer *printer, const struct capture *capture)
{
	for (size_t id = 1; id < capture->notes.count; id++) {
		const char *text = capture->notes.items[id].text;
		size_t printed = intern_count(&printer->notes);

		if (printed < MAX_NOTES && !isdigit((uint8_t)*text) &&
		    intern_text(&printer->notes, text) > printed)
			message_warning("%s", text);
	}
}

static struct error *print_interval(struct printer *printer, struct history *history,
				    uint64_t number, uint64_t *skipped)
{
	_cleanup_(chunk_releasep) struct chunk *chunk = NULL;
	_cleanup_(table_destroyp) struct top_table *table = NULL;

	TRY(history_load(history, number, number, &chunk));
	history_forget(history, number);
	*skipped += !chunk;
	if (!chunk)
		return NULL;
	if (*skipped)
		message_warning("%" PRIu64 " interval%s skipped, as the output was read too slowly",
				*skipped, *skipped == 1 ? " was" : "s were");
	*skipped = 0;
	TRY(table_create(chunk, BY_SERVICE, &table));
	print_new_notes(printer, chunk->capture);
	print_table(&printer->page, table);
	return NULL;
}

struct error *plain_run(struct history *history, FILE *out)
{
	_cleanup_(printer_deinit) struct printer printer = {
		.page = { .out = out, .color = stream_wants_color(out) },
	};
	uint64_t next = 1, skipped = 0;

	for (;;) {
		struct history_state state = history_read_state(history);

		for (; next <= state.newest; next++) {
			TRY(print_interval(&printer, history, next, &skipped));
			if (!fflush(out) && !ferror(out))
				continue;
			/* As when `head` has seen enough. */
			clearerr(out);
			return errno == EPIPE ? NULL
					      : error_from_errno("cannot write to standard output");
		}
		if (state.phase == HISTORY_TARGET_GONE)
			message_note("the target is gone");
		if (state.phase != HISTORY_GROWING)
			return NULL;
		malloc_trim(0);
		poll(&(struct pollfd){ .fd = history_fd(history), .events = POLLIN }, 1, -1);
	}
}
