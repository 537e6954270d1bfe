/* What the user sees while a recording runs. */
#include <errno.h>
#include <inttypes.h>

#include "base/units.h"
#include "capture/rescue.h"
#include "cli/common/output.h"
#include "cli/common/record_options.h"
#include "render/message.h"

#define REDRAW_NS (200 * NS_PER_MS)

struct display {
	const struct record_options *options;
	bool wanted, drawn;
	uint64_t next_ns;
};

static void on_start(void *context, const char *target, size_t threads)
{
	const struct display *display = context;
	const struct session_options *session = &display->options->session;
	enum target_mode mode = display->options->target.mode;

	if (session->duration_ns)
		message_note("recording %s for %s", target,
			     format_duration(session->duration_ns).text);
	else
		message_note("recording %s; Ctrl-C ends it", target);
	if (!threads && (mode == TARGET_COMM || mode == TARGET_CGROUP))
		message_warning("nothing matches yet; what starts from now on is recorded");
}

static void on_progress(void *context, const struct recorder_progress *progress)
{
	struct display *display = context;

	if (!display->wanted || progress->elapsed_ns < display->next_ns)
		return;
	display->next_ns = progress->elapsed_ns + REDRAW_NS;
	display->drawn = true;
	fprintf(stderr, "\r%.1f s, %" PRIu64 " threads, %" PRIu64 " events, %" PRIu64 " lost   ",
		(double)progress->elapsed_ns / NS_PER_S, progress->threads, progress->events,
		progress->lost_events);
}

struct error *record_with_progress(struct session *session, const struct record_options *options,
				   struct capture **loaded)
{
	/* A command's own output would be mixed up with the line. */
	struct display display = { .options = options,
				   .wanted = isatty(STDERR_FILENO) && !options->session.command };
	struct session_options session_options = options->session;

	TRY(output_check_capture_name(options->session.path));
	session_options.on_start = on_start;
	session_options.on_progress = on_progress;
	session_options.context = &display;

	struct error *error = session_record(session, &session_options, loaded);

	if (display.drawn)
		fprintf(stderr, "\r%*s\r", 72, "");
	if (session->out_of_room)
		message_warning("%s", session->out_of_room);
	if (session->fuller_path)
		message_warning("the earlier capture holds more, and is kept as %s; this one "
				"is %s",
				session->fuller_path, session->path);
	return error;
}

struct error *record_keep_on_failure(struct session *session, struct error *error)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer =
		take_ptr(&session->writer);

	if (error && session->path)
		return capture_point_to(session->path, error);
	/* A reader such as `head` has had all that it wants. */
	return error && error->code != EPIPE ? capture_writer_salvage(writer, error) : error;
}

int record_exit_status(struct session *session)
{
	if (!session->command.pid)
		return EXIT_SUCCESS;
	fflush(stdout);
	if (!session->interrupted && !launch_has_ended(&session->command))
		message_note("the recording is over; waiting for %s to end (Ctrl-C stops it)",
			     session->command.name);
	return session_await_command(session);
}
