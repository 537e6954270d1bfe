#include "top/screen/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "render/message.h"
#include "top/screen/last_resort.h"
#include "top/screen/terminfo.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum {
	ESCAPE_DELAY_MS = 50,
	/* `fg` sends no signal to a job that runs in the background. */
	BACKGROUND_POLL_MS = 200,
};

struct terminal {
	SCREEN *screen;
	struct termios modes; /* as they were found */
	char reset[128];
	int signal_fd;
	bool shown;
	attr_t attributes[STYLE_CYAN + 1];
};

static bool is_foreground(void)
{
	pid_t group = tcgetpgrp(STDOUT_FILENO);

	return group < 0 || group == getpgrp();
}

bool terminal_is_ours(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && is_foreground();
}

static sigset_t terminal_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	sigaddset(&signals, SIGWINCH);
	return signals;
}

static void do_nothing(int number)
{
	(void)number;
}

void terminal_block_signals(void)
{
	sigset_t signals = terminal_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* Or ncurses would handle it, and discard one that is pending whenever it draws. */
	signal(SIGTSTP, do_nothing);
}

static void choose_attributes(struct terminal *terminal)
{
	static const short colors[STYLE_CYAN + 1] = {
		[STYLE_RED] = COLOR_RED,       [STYLE_GREEN] = COLOR_GREEN,
		[STYLE_YELLOW] = COLOR_YELLOW, [STYLE_MAGENTA] = COLOR_MAGENTA,
		[STYLE_CYAN] = COLOR_CYAN,
	};

	terminal->attributes[STYLE_BOLD] = terminal->attributes[STYLE_RED] = A_BOLD;
	terminal->attributes[STYLE_DIM] = A_DIM;
	if (!stream_wants_color(stdout) || !has_colors() || start_color() != OK)
		return;

	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

	for (int style = STYLE_RED; style <= STYLE_CYAN; style++) {
		init_pair((short)style, colors[style], background);
		terminal->attributes[style] |= COLOR_PAIR(style);
	}
}

static void fit_size(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

static void show(struct terminal *terminal)
{
	last_resort_arm(terminal->reset, &terminal->modes);
	terminal->shown = true;
	fit_size();
	refresh();
}

static void hide(struct terminal *terminal)
{
	if (!terminal->shown)
		return;
	endwin();
	last_resort_disarm();
	terminal->shown = false;
}

struct error *terminal_open(const char *type, struct terminal **out)
{
	_cleanup_(terminal_closep) struct terminal *terminal = xcalloc(1, sizeof(*terminal));
	sigset_t signals = terminal_signals();

	terminal->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (terminal->signal_fd < 0 || tcgetattr(STDOUT_FILENO, &terminal->modes))
		return error_from_errno("cannot use the terminal");
	last_resort_install();
	if (isatty(STDERR_FILENO))
		TRY(stderr_hold());
	terminal->screen = newterm(type, stdout, stdin);
	if (!terminal->screen)
		return error_hint(error_new("cannot use a terminal of type %s", type),
				  "give --plain");
	terminfo_reset_sequence(terminal->reset, sizeof(terminal->reset));
	choose_attributes(terminal);
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	show(terminal);
	*out = take_ptr(&terminal);
	return NULL;
}

void terminal_close(struct terminal *terminal)
{
	hide(terminal);
	if (terminal->screen)
		delscreen(terminal->screen);
	stderr_release();
	closep(&terminal->signal_fd);
	free(terminal);
}

static void stop_until_continued(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	signal(SIGTSTP, do_nothing);
}

static void take_signals(struct terminal *terminal)
{
	struct signalfd_siginfo info;

	while (read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGWINCH) {
			fit_size();
			continue;
		}
		/* After SIGSTOP, too, a shell may have set other modes and written on the screen.
		 */
		hide(terminal);
		if (info.ssi_signo == SIGTSTP)
			stop_until_continued();
	}
}

bool terminal_wait(struct terminal *terminal, int fd)
{
	struct pollfd fds[] = {
		{ .fd = STDIN_FILENO, .events = terminal->shown ? POLLIN : 0 },
		{ .fd = terminal->signal_fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};

	poll(fds, ARRAY_SIZE(fds), terminal->shown ? -1 : BACKGROUND_POLL_MS);
	if (fds[0].revents & ~POLLIN)
		return false;
	take_signals(terminal);
	if (!terminal->shown && is_foreground())
		show(terminal);
	return true;
}

uint32_t terminal_next_key(struct terminal *terminal)
{
	static const uint32_t keys[][2] = {
		{ KEY_UP, PRESSED_UP },
		{ KEY_DOWN, PRESSED_DOWN },
		{ KEY_LEFT, PRESSED_LEFT },
		{ KEY_RIGHT, PRESSED_RIGHT },
		{ KEY_PPAGE, PRESSED_PAGE_UP },
		{ KEY_NPAGE, PRESSED_PAGE_DOWN },
		{ KEY_HOME, PRESSED_HOME },
		{ KEY_END, PRESSED_END },
		{ KEY_BTAB, PRESSED_BACK_TAB },
		{ KEY_BACKSPACE, PRESSED_BACKSPACE },
		{ KEY_ENTER, '\n' },
		{ KEY_F(1), '?' },
	};
	wint_t key;
	int status = terminal->shown ? get_wch(&key) : ERR;

	if (status == ERR)
		return 0;
	if (status == OK)
		return key == '\b' || key == '\177' ? PRESSED_BACKSPACE : key ?: PRESSED_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	return PRESSED_OTHER;
}

void terminal_size(size_t *width, size_t *height)
{
	*width = getmaxx(stdscr);
	*height = getmaxy(stdscr);
}

void terminal_draw(struct terminal *terminal, const line_list *lines)
{
	if (!terminal->shown)
		return;
	erase();
	for (int y = 0; y < getmaxy(stdscr) && (size_t)y < lines->count; y++) {
		int x = 0;

		vec_for_each(glyph, &lines->items[y]) {
			if (x + glyph->width > getmaxx(stdscr))
				break;
			attrset(terminal->attributes[glyph->style] |
				(glyph->reversed ? A_REVERSE : 0));
			mvaddnwstr(y, x, &glyph->character, 1);
			x += glyph->width;
		}
	}
	refresh();
}

void terminal_redraw(void)
{
	fit_size();
}
