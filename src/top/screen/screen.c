#include "top/screen/screen.h"

#include <malloc.h>

#include "render/message.h"
#include "top/screen/state.h"
#include "top/screen/terminal.h"

enum {
	REDRAW_KEY = '\f' /* Ctrl-L */
};

static void interact(struct screen *screen, struct terminal *terminal)
{
	do {
		uint64_t known = screen->kept.newest;

		terminal_size(&screen->width, &screen->height);
		/* The keys were pressed at what was on the screen, so they come before the news. */
		for (uint32_t key; !screen->quit && (key = terminal_next_key(terminal));) {
			if (key == REDRAW_KEY)
				terminal_redraw();
			screen_press(screen, key);
		}
		if (screen->quit)
			return;
		screen_update(screen);

		_cleanup_(lines_deinit) line_list lines = screen_draw(screen);

		terminal_draw(terminal, &lines);
		/* Or one busy minute would set the resident size for good. */
		if (screen->kept.newest != known)
			malloc_trim(0);
	} while (screen->kept.phase != HISTORY_CLOSED &&
		 terminal_wait(terminal, history_fd(screen->history)));
}

struct error *screen_run(const struct top_options *options, struct history *history,
			 const char *terminal_type)
{
	_cleanup_(screen_deinit) struct screen screen;
	struct terminal *terminal;

	screen_init(&screen, options, history);
	TRY(terminal_open(terminal_type, &terminal));
	interact(&screen, terminal);
	terminal_close(terminal);
	vec_for_each(path, &screen.saved)
		message_note("saved %s", *path);
	return NULL;
}
