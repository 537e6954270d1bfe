#include "record/session.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "capture/rescue.h"
#include "host/signals.h"

enum {
	COMMAND_POLL_MS = 20,
};

static void take_signals(struct session *session)
{
	struct launch *command = &session->command;
	struct signalfd_siginfo signal;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		session->interrupted = true;
		/* The terminal's Ctrl-C has reached the command already. */
		if (command->pid && !command->ended && signal.ssi_code != SI_KERNEL)
			kill(command->pid, (int)signal.ssi_signo);
	}
}

static void release_signals(struct session *session)
{
	if (!session->holds_signals)
		return;
	take_signals(session);
	close(session->signal_fd);
	sigprocmask(SIG_SETMASK, &session->usual_mask, NULL);
	session->holds_signals = false;
}

/* The last commit, with the stacks of all that still wait, needs room too. */
static void check_room(struct session *session, const struct session_options *options,
		       struct capture_writer *writer)
{
	uint64_t bytes = capture_writer_bytes(writer), growth = bytes - session->bytes;
	/* SQLite keeps a small capture without a path in memory. */
	bool is_on_disk = options->path || bytes > MIB;
	/* If its report fails, such a capture can only be kept by a copy. */
	uint64_t copy_bytes = options->path ? 0 : bytes;

	if (!growth)
		return;
	session->bytes = bytes;
	if (bytes >= session->max_bytes)
		session->out_of_room = xasprintf("the recording ended early, at the size limit of "
						 "%s",
						 format_size(session->max_bytes).text);
	else if (is_on_disk && capture_writer_free_bytes(writer) < MIB + 3 * growth + copy_bytes)
		session->out_of_room = xstrdup("the recording ended early, as its disk was almost "
					       "full");
	if (session->out_of_room)
		capture_add(writer, TABLE_NOTES, &(struct capture_note){ session->out_of_room });
}

static struct error *poll_to_end(struct session *session, const struct session_options *options,
				 struct recorder *recorder, struct capture_writer *writer)
{
	struct recorder_progress *progress = &session->progress;

	do {
		TRY(recorder_poll(recorder, progress));
		if (options->on_progress)
			options->on_progress(options->context, progress);
		take_signals(session);
		check_room(session, options, writer);
	} while (!session->interrupted && !session->out_of_room && !progress->window_over &&
		 !(options->command ? launch_has_ended(&session->command) : progress->target_gone));
	return NULL;
}

/* Without -d or a command, Ctrl-C is the usual end, unless it comes at once. */
static bool was_called_off(const struct session *session, const struct session_options *options)
{
	return session->interrupted && (options->duration_ns || options->command ||
					session->progress.elapsed_ns < NS_PER_S);
}

static struct error *finish(struct session *session, const struct session_options *options,
			    struct recorder *recorder, struct capture_writer *writer,
			    struct capture **loaded)
{
	bool yields;

	if (was_called_off(session, options))
		capture_writer_call_off(writer);
	TRY(recorder_cut(recorder, NULL, 0, loaded));

	const char *other = capture_writer_other_path(writer, &yields);

	if (options->path)
		session->path = xstrdup(other && yields ? other : options->path);
	if (other && options->path)
		session->fuller_path = xstrdup(yields ? options->path : other);
	return NULL;
}

static struct error *record_target(struct session *session, const struct session_options *options,
				   const struct target *target, struct capture **loaded)
{
	struct recorder_options recorder_options = options->recorder;
	_cleanup_(recorder_destroyp) struct recorder *recorder = NULL;
	_cleanup_free_ char *description = target_describe(target);

	recorder_options.target = target;
	TRY(recorder_create(&recorder_options, &recorder));
	TRY(capture_writer_create(options->path, &session->writer));

	struct capture_writer *writer = session->writer;

	capture_writer_set_budget(writer, options->budget);
	TRY(recorder_start(recorder, writer, options->duration_ns));
	if (options->on_start)
		options->on_start(options->context, description, recorder_thread_count(recorder));
	if (options->command)
		TRY(launch_release(&session->command));

	struct error *error = poll_to_end(session, options, recorder, writer)
				      ?: finish(session, options, recorder, writer, loaded);

	return error ? capture_writer_salvage(writer, error) : NULL;
}

struct error *session_record(struct session *session, const struct session_options *options,
			     struct capture **loaded)
{
	session->max_bytes = options->max_bytes ?: DEFAULT_MAX_CAPTURE_BYTES;
	TRY(stop_signals_open(&session->signal_fd, &session->usual_mask));
	session->holds_signals = true;
	if (!options->command) {
		struct error *error =
			record_target(session, options, options->recorder.target, loaded);

		release_signals(session);
		return error;
	}
	TRY(launch_prepare(&session->command, options->command, &session->usual_mask));

	const struct target command = {
		.mode = TARGET_COMMAND,
		.ids = { .items = &session->command.pid, .count = 1 },
		.name = options->command[0],
		.no_children = options->no_children,
	};

	return record_target(session, options, &command, loaded);
}

int session_await_command(struct session *session)
{
	while (!launch_has_ended(&session->command)) {
		poll(&(struct pollfd){ .fd = session->signal_fd, .events = POLLIN }, 1,
		     COMMAND_POLL_MS);
		take_signals(session);
	}
	return session->command.status;
}

void session_deinit(struct session *session)
{
	release_signals(session);
	capture_writer_destroyp(&session->writer);
	launch_deinit(&session->command);
	free(session->out_of_room);
	free(session->path);
	free(session->fuller_path);
}
