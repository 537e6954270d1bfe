/*
 * What every BCC tool is made of. A tool's own struct starts with a struct tool, so each callback
 * may cast to it. runqlat.c is a short example with histograms, and runqslower.c one with events.
 */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "bcc/collector.h"
#include "command/command.h"

struct tool {
	/* Runs once the command line has been accepted. */
	struct error *(*run)(struct tool *tool);
	/* Either or both, for tool_trace(): the end of an interval, and a record of "event_ring".
	 */
	void (*report)(struct tool *tool, struct tallies *tallies);
	void (*event)(struct tool *tool, const void *record, size_t size);
	/* Optional; called ten times a second, when all events before `seen_ns` have been given. */
	void (*tick)(struct tool *tool, uint64_t seen_ns);

	/* From the command line. 0 is no limit. */
	struct target target; /* all processes unless an option says otherwise; no descendants */
	uint64_t interval_ns, interval_count, duration_ns;
	bool json, timestamp;

	const char *name;
	int *status;
	struct collector collector;
	uint64_t start_ns;   /* CLOCK_MONOTONIC, at tool_announce() */
	uint64_t elapsed_ns; /* the length of the interval being reported */
	uint64_t lost;       /* events lost in it */
};

/* Rows that several tools' tables share; `tool` is a struct tool *. */
#define OPTION_PID(letter) \
	OPTION(letter, "pid", "PID[,PID]", "trace only these processes"), .target = TARGET_PIDS
#define OPTION_TID(letter) \
	OPTION(letter, "tid", "TID[,TID]", "trace only these threads"), .target = TARGET_TIDS
#define OPTION_TIMESTAMP(tool)                                               \
	OPTION('T', "timestamp", NULL, "print the time before each report"), \
		.flag = &(tool)->timestamp
#define OPTION_MAP_FILTER(name) \
	OPTION(0, name, "PATH", "pinned maps are not read; use --cgroup PATH"), .refused = true
#define ARGUMENT_INTERVAL(tool)                                                      \
	ARGUMENT("INTERVAL", "seconds between reports"), .ns = &(tool)->interval_ns, \
							 .unit_ns = NS_PER_S
#define ARGUMENT_COUNT(tool)                                                                 \
	ARGUMENT("COUNT", "end after this many reports"), .number = &(tool)->interval_count, \
							  .min = 1

#define REGISTER_TOOL(...) REGISTER_COMMAND(__VA_ARGS__, .bcc = true)

/* Adds --json and --cgroup to `options`, parses, calls tool->run, and cleans up. */
struct error *tool_main(struct tool *tool, const struct command_option *options,
			struct command_line *line);

/*
 * Says that tracing is under way, and starts the clock. The banner, which may be NULL, goes to
 * standard output; with --json, a note goes to standard error instead.
 */
_printf_(2, 3) void tool_announce(struct tool *tool, const char *banner_format, ...);

/*
 * Calls tool->event and tool->report until the count or the duration is reached, a signal asks to
 * stop, or every listed process has ended. The last, partial interval is reported too. Warns of
 * losses.
 */
struct error *tool_trace(struct tool *tool);

/* Prints one line of JSON, and releases it. */
void tool_print_json(json_t *object);
/* Prints an interval's line: `content`, which it takes, under `key`, beside the time and losses. */
void tool_print_interval(const struct tool *tool, const char *key, json_t *content);
/* The blank line that starts a report, and the time if -T asked for it. Nothing with --json. */
void tool_begin_report(const struct tool *tool);

/* 0 for an event that came while the programs were being attached. */
uint64_t tool_since_start_ns(const struct tool *tool, uint64_t monotonic_ns);
/* The Unix time of a CLOCK_MONOTONIC instant. */
uint64_t unix_time_ns(uint64_t monotonic_ns);
/* "HH:MM:SS", in local time. */
struct short_text clock_text(uint64_t unix_ns);
_printf_(1, 2) struct short_text short_printf(const char *format, ...);
/* Warns of each cause of loss, and returns the sum. */
uint64_t warn_of_losses(const uint64_t losses[TOOL_LOSS_COUNT]);
