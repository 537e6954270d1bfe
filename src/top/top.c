#include "top/top.h"

#include <sys/param.h>

#include "agent/common/worker.h"
#include "agent/interval/feed.h"
#include "host/signals.h"
#include "render/message.h"
#include "top/plain.h"
#include "top/screen/screen.h"
#include "top/screen/terminal.h"
#include "top/screen/terminfo.h"

#define HISTORY_BYTES (16 * MIB)
/* An empty screen is not to last for a whole interval. */
#define FIRST_SCREEN_NS NS_PER_S
#define LINGER_POLL_NS (100 * NS_PER_MS)
#define CLOSING_POLL_NS (10 * NS_PER_MS)

enum {
	/* A last interval that is shorter than this part of the others tells little. */
	SLIVER_DIVISOR = 4,
	STUCK_SECONDS = 10,
};

/* The thread that diagnoses the intervals, and shows them. */
struct display {
	const struct top_options *options;
	struct history *history;
	const char *terminal_type; /* NULL for plain tables */
	pthread_t thread;
	struct error *error;
	atomic_bool done;
};

static void *run_display(void *argument)
{
	struct display *display = argument;

	display->error = display->terminal_type ? screen_run(display->options, display->history,
							     display->terminal_type)
						: plain_run(display->history, stdout);
	display->done = true;
	return NULL;
}

static struct error *cut(struct feed *feed, struct history *history, bool last, uint64_t least_ns)
{
	_cleanup_(chunk_releasep) struct chunk *chunk = NULL;

	TRY(feed_cut(feed, last, &chunk));
	return chunk->capture->info.window_ns < least_ns ? NULL : history_add(history, chunk);
}

static struct error *record(struct feed *feed, struct display *display, bool *target_gone)
{
	const struct top_options *options = display->options;
	uint64_t start_ns = feed_cut_ns(feed);
	uint64_t due_ns = start_ns + MIN(options->interval_ns,
					 display->terminal_type ? FIRST_SCREEN_NS : UINT64_MAX);
	uint64_t end_ns = options->duration_ns ? start_ns + options->duration_ns : UINT64_MAX;
	uint64_t least_ns = 0;

	for (;;) {
		struct recorder_progress progress;

		feed_wake_at(feed, MIN(due_ns, end_ns));
		TRY(feed_poll(feed, &progress));
		if (display->done)
			return NULL;

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		/* A name or a cgroup may come back, but an id will not. */
		*target_gone = progress.target_gone && options->target.ids.count;
		if (*target_gone || now_ns >= end_ns || stop_signal_is_pending())
			return cut(feed, display->history, true, least_ns);
		if (now_ns < due_ns)
			continue;
		TRY(cut(feed, display->history, false, 0));
		least_ns = options->interval_ns / SLIVER_DIVISOR;
		while (due_ns <= now_ns + least_ns)
			due_ns += options->interval_ns;
	}
}

static void await_display(const struct display *display, uint64_t poll_ns)
{
	while (!display->done && !stop_signal_is_pending())
		usleep(poll_ns / NS_PER_US);
}

static void end_display(struct display *display, bool target_gone)
{
	/* The last minutes of a program that died are worth a look, if somebody is there to quit.
	 */
	if (target_gone && !(display->terminal_type && display->options->duration_ns)) {
		history_set_phase(display->history, HISTORY_TARGET_GONE);
		await_display(display, LINGER_POLL_NS);
	}
	history_set_phase(display->history, HISTORY_CLOSED);
	await_display(display, CLOSING_POLL_NS);
	/* A signal must end us even while the display is stuck in a write that nobody reads. */
	alarm(STUCK_SECONDS);
	pthread_join(display->thread, NULL);
	alarm(0);
}

/* NULL if the tables are to be printed one after another. */
static char *choose_terminal(const struct top_options *options)
{
	char *type = NULL;

	if (options->plain || !terminal_is_ours())
		return NULL;

	_cleanup_error_ struct error *error = terminfo_find_type(&type);

	if (error)
		message_note("printing plain tables, as %s; hint: %s", error->message, error->hint);
	return type;
}

struct error *top_run(const struct top_options *options)
{
	_cleanup_(history_destroyp) struct history *history = NULL;
	_cleanup_(feed_destroyp) struct feed *feed = NULL;
	_cleanup_free_ char *terminal_type = NULL;
	struct recorder_options recorder = options->recorder;
	bool target_gone = false;

	lines_set_locale();
	terminal_type = choose_terminal(options);
	TRY(history_create(options->keep_ns, HISTORY_BYTES, &history));
	stop_signals_block(NULL);
	if (terminal_type)
		terminal_block_signals();
	recorder.target = &options->target;
	TRY(feed_create(&recorder, &feed));
	TRY(feed_start(feed));

	struct display display = { .options = options,
				   .history = history,
				   .terminal_type = terminal_type };

	TRY(thread_start("display", run_display, &display, &display.thread));

	struct error *error = record(feed, &display, &target_gone);

	feed_destroy(take_ptr(&feed));
	end_display(&display, !error && target_gone);
	if (!error)
		return display.error;
	error_destroy(display.error);
	return error;
}
