/* exitsnoop: a line for each process or thread that ends. */
#include <sys/wait.h>

#include "bcc/table.h"
#include "bpf/bcc/exits.h"
#include "bpf/bcc/exits.skel.h"

struct exitsnoop {
	struct tool tool;
	struct table table;
	const char *label;
	bool utc, only_failures, per_thread;
};

static struct short_text describe_status(int status)
{
	if (!status)
		return short_printf("0");
	if (WIFEXITED(status))
		return short_printf("code %d", WEXITSTATUS(status));
	return short_printf("signal %d (%s)%s", WTERMSIG(status),
			    sigabbrev_np(WTERMSIG(status)) ?: "RT",
			    WCOREDUMP(status) ? ", core dumped" : "");
}

static void print_exit(struct tool *tool, const void *record, size_t size)
{
	const struct exitsnoop *self = (const struct exitsnoop *)tool;
	const struct exit_event *event = record;
	uint64_t unix_ns = unix_time_ns(event->task.time_ns);
	int status = event->status;

	(void)size;
	TABLE_ROW(&self->table, NUMBER_CELL(unix_ns),
		  TEXT_CELL(short_printf("%s.%03llu", clock_text(unix_ns).text,
					 unix_ns % NS_PER_S / NS_PER_MS)
				    .text),
		  TEXT_CELL(self->label ?: ""), TEXT_CELL(event->task.comm),
		  NUMBER_CELL(event->task.pid), NUMBER_CELL(event->parent_pid),
		  NUMBER_CELL(event->task.tid),
		  TEXT_CELL(short_printf("%.2f", (double)event->age_ns / NS_PER_S).text),
		  NUMBER_CELL(event->age_ns), TEXT_CELL(describe_status(status).text),
		  NUMBER_CELL(WEXITSTATUS(status)), NUMBER_CELL(WTERMSIG(status)),
		  JSON_CELL(json_boolean(WCOREDUMP(status))));
}

static struct short_text time_title(bool utc)
{
	time_t now = time(NULL);
	struct tm parts;

	if (utc)
		setenv("TZ", "UTC0", true);
	tzset();
	return short_printf("TIME-%s", localtime_r(&now, &parts)->tm_zone);
}

static struct error *run(struct tool *tool)
{
	struct exitsnoop *self = (struct exitsnoop *)tool;
	struct short_text title = time_title(self->utc);
	const struct column columns[] = {
		{ .key = "time_unix_ns" },
		{ title.text, -12, NULL, !tool->timestamp && !self->utc },
		{ "LABEL", -5, self->label ? "label" : NULL, !self->label },
		{ "PCOMM", -16, .key = "comm" },
		{ "PID", -7, .key = "pid" },
		{ "PPID", -7, .key = "ppid" },
		{ "TID", -7, .key = "tid" },
		{ .title = "AGE(s)", .width = -7 },
		{ .key = "age_ns" },
		{ .title = "EXIT_CODE", .width = -10 },
		{ .key = "exit_code" },
		{ .key = "signal" },
		{ .key = "core_dumped" },
		{},
	};
	struct exits_bpf *bpf;

	COLLECTOR_OPEN(&tool->collector, exits_bpf, bpf, &tool->target);
	bpf->rodata->per_thread = self->per_thread;
	bpf->rodata->only_failures = self->only_failures;
	TRY(collector_start(&tool->collector));
	tool_announce(tool, NULL);
	self->table = table_of_events(tool, columns);
	return tool_trace(tool);
}

static struct error *exitsnoop_main(struct command_line *line)
{
	struct exitsnoop self = {
		.tool.run = run,
		.tool.event = print_exit,
	};
	const struct command_option options[] = {
		{ OPTION('t', "timestamp", NULL, "add the time of day"),
		  .flag = &self.tool.timestamp },
		{ OPTION(0, "utc", NULL, "add the time of day in UTC"), .flag = &self.utc },
		{ OPTION_PID('p') },
		{ OPTION(0, "label", "TEXT", "put this on each line"), .text = &self.label },
		{ OPTION('x', "failed", NULL, "leave out those that exit with 0"),
		  .flag = &self.only_failures },
		{ OPTION(0, "per-thread", NULL, "a line for each thread"),
		  .flag = &self.per_thread },
		{ OPTION(0, "timespec", "FORMAT",
			 "-t shows milliseconds, and --json has the time in nanoseconds"),
		  .refused = true },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(exitsnoop, "each process that ends, and how",
	      .about = "Prints each process that ends, with its age and its exit status.\n",
	      .examples = "  wallprof exitsnoop -xt                  failures, with the time\n"
			  "  wallprof exitsnoop -p 185 --per-thread  the threads of process 185\n");
