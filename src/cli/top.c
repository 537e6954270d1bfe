/* wallprof top */
#include "top/top.h"

#include "base/units.h"
#include "command/command.h"
#include "command/groups.h"

static void top_options_deinit(struct top_options *options)
{
	target_deinit(&options->target);
}

static struct error *top_main(struct command_line *line)
{
	_cleanup_(top_options_deinit) struct top_options options = {};
	const struct command_option rows[] = {
		{ HEADING("options of top") },
		{ OPTION(0, "plain", NULL, "print one table after another, as into a pipe"),
		  .flag = &options.plain },
		{ OPTION(0, "interval", "SECONDS", "between tables"), .by_default = "2",
		  .ns = &options.interval_ns, .unit_ns = NS_PER_S, .min = 100 * NS_PER_MS,
		  .max = 300 * NS_PER_S },
		{ OPTION('d', "duration", "SECONDS", "stop then"), .ns = &options.duration_ns,
		  .unit_ns = NS_PER_S, .min = NS_PER_MS, .max = 100000000 * NS_PER_S },
		{ OPTION(0, "keep", "DURATION", "how far you can step back, within 16 MiB"),
		  .by_default = "5m", .ns = &options.keep_ns, .min = NS_PER_S,
		  .max = 3600 * NS_PER_S },
		{ OPTION(0, "dir", "DIR", "where the key s saves captures"), .by_default = ".",
		  .text = &options.folder },
		{},
	};
	const struct recorder_defaults defaults = {
		.threshold = "1ms", .max_rate = "1000", .frequency = "49", .ring_size = "16M"
	};

	line->stray_hint = "top starts no command: give -p PID, --comm NAME or --cgroup PATH";
	options_add_target(line, &options.target);
	options_add(line, rows);
	options_add_recorder(line, &options.recorder, defaults);
	TRY(options_store_defaults(line));
	TRY(options_parse(line, NULL));
	options.target.mode = options.target.mode ?: TARGET_ALL;
	return top_run(&options);
}
REGISTER_COMMAND(
	top, "watch services live: their requests, and what slows them",
	.usage = "[TARGET] [--plain] [--interval SECONDS] [-d SECONDS]",
	.about = "Shows a row for each service, the worst first: its requests a second, p50 and\n"
		 "p99, where its time goes, and the first cause. Without a TARGET, every process.\n"
		 "Enter opens a row, and ? lists the keys.\n",
	.examples = "  sudo wallprof top\n"
		    "  sudo wallprof top --comm postgres --plain --interval 10 -d 60\n");
