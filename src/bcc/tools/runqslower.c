/* runqslower: a line for each long wait for a CPU. */
#include "bcc/measures.h"
#include "bcc/table.h"

struct runqslower {
	struct tool tool;
	struct table table;
	uint64_t min_ns;
	bool previous;
};

static void print_wait(struct tool *tool, const void *record, size_t size)
{
	const struct slow_wait *wait = record;
	uint64_t unix_ns = unix_time_ns(wait->task.time_ns);

	(void)size;
	TABLE_ROW(&((struct runqslower *)tool)->table, TEXT_CELL(clock_text(unix_ns).text),
		  NUMBER_CELL(unix_ns), TEXT_CELL(wait->task.comm), NUMBER_CELL(wait->task.pid),
		  NUMBER_CELL(wait->task.tid), NUMBER_CELL(wait->wait_ns / NS_PER_US),
		  NUMBER_CELL(wait->wait_ns),
		  TEXT_CELL(*wait->previous_comm ? wait->previous_comm : "[outside]"),
		  NUMBER_CELL(wait->previous_tid));
}

static struct error *run(struct tool *tool)
{
	struct runqslower *self = (struct runqslower *)tool;
	const struct sched_settings settings = { .measure = MEASURE_QUEUED,
						 .output = OUTPUT_EVENTS,
						 .min_ns = self->min_ns };
	const struct column columns[] = {
		{ .title = "TIME", .width = -8 },
		{ .key = "time_unix_ns" },
		{ "COMM", -16, .key = "comm" },
		{ .key = "pid" },
		{ "TID", -6, .key = "tid" },
		{ .title = "LAT(us)", .width = 14 },
		{ .key = "latency_ns" },
		{ "PREV COMM", -16, "previous_comm", !self->previous },
		{ "PREV TID", -6, "previous_tid", !self->previous },
		{},
	};

	TRY(collect_sched_times(&tool->collector, &tool->target, &settings));
	tool_announce(tool, "Tracing run queue latency higher than %llu us",
		      self->min_ns / NS_PER_US);
	self->table = table_of_events(tool, columns);
	return tool_trace(tool);
}

static struct error *runqslower_main(struct command_line *line)
{
	struct runqslower self = {
		.tool.run = run,
		.tool.event = print_wait,
		.min_ns = 10 * NS_PER_MS,
	};
	const struct command_option options[] = {
		{ ARGUMENT("MIN_US", "the threshold in microseconds (default 10000)"),
		  .ns = &self.min_ns, .unit_ns = NS_PER_US, .may_be_zero = true },
		{ OPTION('P', "previous", NULL, "also show the thread that had the CPU"),
		  .flag = &self.previous },
		{ OPTION_PID('p') },
		{ OPTION_TID('t') },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(runqslower, "each long wait for a CPU",
	      .about = "Prints each wait for a CPU that is longer than a threshold.\n",
	      .examples =
		      "  wallprof runqslower                waits of more than 10 ms\n"
		      "  wallprof runqslower -P -p 185 500  above 500 us, and who had the CPU\n");
