#include "command/groups.h"

#include "base/units.h"
#include "trace/tracer.h"

/* Apart from the low bits, which commands use for their own rows. */
#define CLASH_SOCKETS (1U << 16)

void options_add_target(struct command_line *line, struct target *target)
{
	const struct command_option rows[] = {
		{ HEADING("TARGET is one of") },
		{ OPTION('p', "pid", "PID[,PID]",
			 "these processes and their descendants, present and future"),
		  .target = TARGET_PIDS, .more_ids = true },
		{ OPTION('t', "tid", "TID[,TID]", "these threads alone"), .target = TARGET_TIDS,
		  .more_ids = true },
		{ OPTION(0, "comm", "NAME", "every process of this name"), .target = TARGET_COMM },
		{ OPTION(0, "cgroup", "PATH", "a cgroup (v1 or v2) and those below it"),
		  .target = TARGET_CGROUP },
		{ OPTION(0, "container", "NAME|ID[,...]", "these running containers or pods"),
		  .target = TARGET_CONTAINER },
		{ OPTION('a', "all", NULL, "every process"), .target = TARGET_ALL },
		{ OPTION(0, "no-children", NULL, "with -p or a command: leave out the descendants"),
		  .flag = &target->no_children },
		{},
	};

	line->target = target;
	options_add(line, rows);
}

static const char *hook_choice(unsigned int index)
{
	return index < RESUME_HOOK_COUNT ? resume_hook_name(index) : NULL;
}

void options_add_recorder(struct command_line *line, struct recorder_options *recorder,
			  struct recorder_defaults defaults)
{
	const struct command_option rows[] = {
		{ HEADING("options of the recording") },
		{ OPTION(0, "threshold", "DURATION",
			 "record every wait this long, and sample shorter ones"),
		  .by_default = defaults.threshold, .ns = &recorder->threshold_ns, .min = NS_PER_US,
		  .max = 60 * NS_PER_S },
		{ OPTION(0, "max-rate", "N", "share N waits and samples a second among processes"),
		  .by_default = defaults.max_rate, .number = &recorder->max_rate, .min = 10,
		  .max = 10000000 },
		{ OPTION(0, "frequency", "HZ", "on-CPU samples a second"),
		  .by_default = defaults.frequency, .number = &recorder->frequency_hz, .min = 1,
		  .max = 10000 },
		{ OPTION(0, "stack-size", "SIZE", "the most bytes of a stack to unwind"),
		  .by_default = "64K", .bytes = &recorder->stack_size, .min = KIB, .max = MIB },
		{ OPTION(0, "ring-size", "SIZE", "the buffer between the kernel and wallprof"),
		  .by_default = defaults.ring_size, .bytes = &recorder->ring_size, .min = 4 * KIB,
		  .max = GIB },
		{ OPTION(0, "routes", NULL, "group plain HTTP/1 requests by method and path"),
		  .flag = &recorder->routes, .clash = CLASH_SOCKETS },
		{ OPTION(0, "no-sockets", NULL, "do not look for requests on sockets"),
		  .flag = &recorder->no_sockets, .clash = CLASH_SOCKETS },
		{ OPTION(0, "no-follow", NULL,
			 "only name wakers outside the target: no waits, no user stacks"),
		  .flag = &recorder->no_follow },
		{ OPTION(0, "resume-hook", "NAME", "by default the best that works"),
		  .choices = hook_choice, .text = &recorder->resume_hook },
		{},
	};

	options_add(line, rows);
}
