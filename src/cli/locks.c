/* wallprof locks */
#include "render/locks.h"
#include "base/units.h"
#include "cli/common/record_options.h"
#include "cli/common/report_options.h"
#include "diagnose/judge/judge.h"
#include "render/message.h"

/* Most waits for a lock are short. The recorder raises this if they are too many. */
#define LOCK_THRESHOLD_NS (100 * NS_PER_US)

struct locks_options {
	const char *path;
	bool hold;
	unsigned int json;
	uint64_t top, memory;
};

static struct error *print_locks(const struct capture *capture, const struct locks_options *options)
{
	const struct view_options unfiltered = {};
	_cleanup_(view_destroyp) struct view *view = NULL;

	TRY(view_create(capture, &unfiltered, &view));
	if (options->json)
		locks_write_json(view, options->top, stdout);
	else
		locks_write_text(view, options->top, stream_wants_color(stdout), stdout);
	if (fflush(stdout) || ferror(stdout))
		return error_from_errno("cannot write to standard output");
	return NULL;
}

static struct error *report_file(const struct command_line *line,
				 const struct locks_options *options,
				 const struct capture_budget *budget)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;

	vec_for_each(given, &line->given) {
		const char *name = given->option->name;

		if (name && strcmp(name, "format") != 0 && strcmp(name, "top") != 0 &&
		    strcmp(name, "memory") != 0)
			return error_hint(error_usage("with a capture, locks takes only --format, "
						      "--top and --memory"),
					  "%s", line->stray_hint);
	}
	TRY(capture_load_within(options->path, budget, &capture));
	return print_locks(capture, options);
}

static struct error *locks_main(struct command_line *line)
{
	_cleanup_(record_options_deinit) struct record_options record = {};
	_cleanup_(session_deinit) struct session session = {};
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	struct recorder_options *recorder = &record.session.recorder;
	struct locks_options options = {};
	const struct command_option rows[] = {
		{ ARGUMENT("FILE", "any capture, in place of a TARGET"), .text = &options.path },
		{ OPTION(0, "hold", NULL,
			 "also time how long each pthread lock is held; this adds microseconds to "
			 "every lock and unlock, contended or not"),
		  .flag = &options.hold },
		{ HEADING("options of the report") },
		{ OPTION(0, "format", "FORMAT", "what to print"), .by_default = "text",
		  .choices = text_or_json, .choice = &options.json },
		{ OPTION(0, "top", "N", "show this many locks"), .number = &options.top, .min = 1,
		  .max = 1000000 },
		{ OPTION_MEMORY(&options) },
		{},
	};

	record_options_add(line, &record, "100us");
	TRY(options_parse(line, rows));
	record.session.budget =
		(struct capture_budget){ .bytes = options.memory, .has_no_range = true };
	if (options.path)
		return report_file(line, &options, &record.session.budget);
	TRY(record_options_finish(&record));
	if (options.hold && recorder->request)
		return error_hint(error_usage("--hold cannot be used with --request"),
				  "make two recordings");
	if (options.hold)
		message_warning("--hold probes the pthread functions: each lock with its unlock "
				"takes 3 to 40 us longer, contended or not");
	recorder->lock_holds = options.hold;
	recorder->no_sockets |= !record.session.path;
	recorder->threshold_ns = recorder->threshold_ns ?: LOCK_THRESHOLD_NS;
	recorder->no_source_lines |= !record.session.path;
	TRY(record_with_progress(&session, &record, &capture));
	TRY(record_keep_on_failure(&session, print_locks(capture, &options)));
	line->status = record_exit_status(&session);
	return NULL;
}
REGISTER_COMMAND(
	locks, "each contended lock, with its waiters and holders",
	.usage = "TARGET [-d SECONDS] [--hold]\n"
		 "       wallprof locks FILE",
	.about = "For each lock: how long and how often threads slept for it, where, and who\n"
		 "held it. A lock that nobody waits for costs nothing.\n",
	.examples = "  sudo wallprof locks -p 4121 -d 10\n"
		    "  sudo wallprof locks --hold -- ./server\n");
