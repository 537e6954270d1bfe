/* wallprof locks */
#include "render/locks.h"
#include "base/units.h"
#include "cli/record_options.h"
#include "render/message.h"

/* Most waits for a lock are short. The recorder raises this if they are too many. */
#define LOCK_THRESHOLD_NS (100 * NS_PER_US)

enum {
	OPTION_HOLD = 0x200,
	OPTION_FORMAT,
	OPTION_TOP,
};

static const struct option long_options[] = {
	{ "hold", no_argument, NULL, OPTION_HOLD },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "top", required_argument, NULL, OPTION_TOP },
	{},
};

struct locks_options {
	bool hold, json;
	uint64_t top;
};

static void print_help(void)
{
	printf("usage: wallprof locks TARGET [-d SECONDS] [--hold]\n"
	       "       wallprof locks FILE\n"
	       "\n"
	       "For each lock: how long and how often threads slept for it, where, and who held "
	       "it.\n"
	       "A lock that nobody waits for costs nothing. FILE is any capture.\n"
	       "\n%s\noptions:\n"
	       "  --hold                 also time how long each pthread lock is held; this adds\n"
	       "                         microseconds to every lock and unlock, contended or not\n"
	       "  --format text|json\n"
	       "  --top N                show this many locks\n"
	       "%s\n"
	       "Here the threshold is 100us by default.\n"
	       "\nexamples:\n"
	       "  sudo wallprof locks -p 4121 -d 10\n"
	       "  sudo wallprof locks --hold -- ./server\n",
	       target_help, record_options_help);
}

static struct error *parse_option(void *context, int option, const char *value)
{
	struct locks_options *options = context;

	if (option == OPTION_TOP)
		return parse_number("--top", value, 1, 1000000, &options->top);
	if (option == OPTION_HOLD)
		options->hold = true;
	else if (strcasecmp(value, "json") == 0 || strcasecmp(value, "text") == 0)
		options->json = strcasecmp(value, "json") == 0;
	else
		return error_hint(error_usage("--format: unknown format '%s'", value),
				  "give text or json");
	return NULL;
}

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

static struct error *report_file(int argc, char **argv)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	struct locks_options options = {};

	for (int option; (option = getopt_long(argc, argv, ":", long_options, NULL)) != -1;) {
		if (option == '?' || option == ':')
			return command_bad_option("locks", option, argv);
		TRY(parse_option(&options, option, optarg));
	}
	if (argc - optind != 1 || options.hold)
		return error_hint(
			error_usage("with a capture, locks takes only --format and --top"),
			"give a process with -p, or put -- before a command");
	TRY(capture_load(argv[optind], &capture));
	return print_locks(capture, &options);
}

static struct error *run_locks(int argc, char **argv, int *status)
{
	_cleanup_(record_options_deinit) struct record_options record = { .command_name = "locks" };
	_cleanup_(session_deinit) struct session session = {};
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	struct recorder_options *recorder = &record.session.recorder;
	struct locks_options options = {};

	if (argc > 1 && *argv[1] != '-')
		return report_file(argc, argv);
	TRY(record_options_parse(&record, argc, argv,
				 &(struct extra_options){ long_options, parse_option, &options }));
	if (record.help) {
		print_help();
		return NULL;
	}
	if (options.hold && recorder->request)
		return error_hint(error_usage("--hold cannot be used with --request"),
				  "make two recordings");
	if (options.hold)
		message_warning("--hold probes the pthread functions: each lock with its unlock "
				"takes 3 to 40 us longer, contended or not");
	recorder->lock_holds = options.hold;
	recorder->threshold_ns = recorder->threshold_ns ?: LOCK_THRESHOLD_NS;
	recorder->no_source_lines |= !record.session.path;
	TRY(record_with_progress(&session, &record, &capture));
	TRY(record_keep_on_failure(&session, capture, print_locks(capture, &options)));
	*status = record_exit_status(&session);
	return NULL;
}

static const struct command locks_command = {
	.name = "locks",
	.summary = "each contended lock, with its waiters and holders",
	.run = run_locks,
};
REGISTER(commands, locks_command);
