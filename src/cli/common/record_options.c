#include "cli/common/record_options.h"

#include "command/groups.h"
#include "probe/spec.h"

static struct error *parse_request(void *into, const char *flag, const char *text)
{
	_cleanup_(spec_deinit) struct spec spec = {};

	(void)flag;
	*(const char **)into = text;
	return spec_parse(&spec, text);
}

void record_options_add(struct command_line *line, struct record_options *options,
			const char *default_threshold)
{
	struct session_options *session = &options->session;
	struct recorder_options *recorder = &session->recorder;
	const struct recorder_defaults defaults = { .threshold = default_threshold,
						    .max_rate = "25000",
						    .frequency = "99",
						    .ring_size = "16M or more" };
	const struct command_option command[] = {
		{ OPTION(0, "", "COMMAND...", "run this, and exit with its status; it comes last"),
		  .target = TARGET_COMMAND, .rest = &options->command },
		{},
	};
	const struct command_option rows[] = {
		{ OPTION('d', "duration", "SECONDS",
			 "stop then (default: at Ctrl-C, or when the target is gone)"),
		  .ns = &session->duration_ns, .unit_ns = NS_PER_S, .min = NS_PER_MS,
		  .max = 100000000 * NS_PER_S },
		{ OPTION('o', "output", "FILE", "write the capture there"),
		  .text = &session->path },
		{ OPTION(0, "max-size", "SIZE", "stop when the capture is this large"),
		  .by_default = "4G", .bytes = &session->max_bytes, .min = 64 * KIB,
		  .max = 64 * GIB },
		{ OPTION(0, "request", "SPEC",
			 "time requests: FUNCTION, FILE:FUNCTION, usdt:PROVIDER:START,END, "
			 "postgres or mysql"),
		  .parse = parse_request, .into = &recorder->request, .once = true,
		  .hint = "a * in a function's name matches several" },
		{ OPTION(0, "literals", NULL,
			 "with postgres or mysql: keep the queries' literal values"),
		  .flag = &recorder->literals },
		{ OPTION(0, "no-lines", NULL, "do not look up source files and lines"),
		  .flag = &recorder->no_source_lines },
		{},
	};

	line->stray_hint = "give a process with -p, or put -- before a command";
	options_add_target(line, &options->target);
	options_add(line, command);
	options_add_recorder(line, recorder, defaults);
	options_add(line, rows);
}

struct error *record_options_finish(struct record_options *options)
{
	struct session_options *session = &options->session;

	if (!options->target.mode)
		return error_hint(
			error_usage("no target given"),
			"give -p PID, -t TID, --comm NAME, --cgroup PATH, --container NAME, -a, or "
			"-- COMMAND");
	if (session->recorder.literals && !session->recorder.request)
		return error_hint(error_usage("--literals is about queries"),
				  "add --request postgres or --request mysql");
	session->command = options->command;
	session->no_children = options->target.no_children;
	session->recorder.target = &options->target;
	return NULL;
}

void record_options_deinit(struct record_options *options)
{
	target_deinit(&options->target);
}
