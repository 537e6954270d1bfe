/*
 * The terminal, on ncurses: one thread draws lines on it and takes its keys. It is given back as it
 * was found on closing, on Ctrl-Z, and when a signal or a lack of memory ends the program.
 */
#pragma once

#include "top/common/lines.h"

/* Above the characters. */
enum special_key {
	PRESSED_UP = 0x110000,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_BACK_TAB,
	PRESSED_BACKSPACE,
	PRESSED_OTHER,
};

enum {
	PRESSED_ESCAPE = '\033'
};

/* Whether standard input and output are a terminal, and we are not its background job. */
bool terminal_is_ours(void);
/* Leaves those of job control and resizing to terminal_wait(). Call it before threads start. */
void terminal_block_signals(void);

struct terminal;

struct error *terminal_open(const char *type, struct terminal **out);
/* Then passes on what was written to standard error meanwhile. */
void terminal_close(struct terminal *terminal);
DEFINE_CLEANUP(struct terminal *, terminal_close)

/* Waits for a key, a new size or `fd`, and stops on Ctrl-Z. Returns false after a hang-up. */
bool terminal_wait(struct terminal *terminal, int fd);
/* A character or a special_key, or 0 if none is waiting. */
uint32_t terminal_next_key(struct terminal *terminal);
void terminal_size(size_t *width, size_t *height);
/* Replaces all that it shows. What does not fit is cut off. */
void terminal_draw(struct terminal *terminal, const line_list *lines);
/* The next drawing trusts nothing that is on the screen. */
void terminal_redraw(void);
