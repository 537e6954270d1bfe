/* runqlat and cpudist: histograms of the time that tasks spend queued, on a CPU, or off it. */
#include "bcc/histogram.h"
#include "bcc/measures.h"

struct sched_tool {
	struct tool tool;
	struct histogram_style style;
	struct sched_settings settings;
	bool milliseconds, by_pid, by_tid, by_namespace, off_cpu;
};

static void report(struct tool *tool, struct tallies *tallies)
{
	histograms_print(tool, &((struct sched_tool *)tool)->style, tallies);
}

static struct error *run(struct tool *tool)
{
	static const char *const sections[] = {
		[OUTPUT_BY_PID] = "pid", [OUTPUT_BY_TID] = "tid", [OUTPUT_BY_NAMESPACE] = "pidns"
	};
	static const char *const subjects[] = { [MEASURE_QUEUED] = "run queue latency",
						[MEASURE_ON_CPU] = "on-CPU time",
						[MEASURE_OFF_CPU] = "off-CPU time" };
	struct sched_tool *self = (struct sched_tool *)tool;
	struct sched_settings *settings = &self->settings;

	if (settings->with_idle)
		TRY(check_idle_is_in(&tool->target));
	if (self->off_cpu)
		settings->measure = MEASURE_OFF_CPU;
	settings->output = self->by_pid         ? OUTPUT_BY_PID
			   : self->by_tid       ? OUTPUT_BY_TID
			   : self->by_namespace ? OUTPUT_BY_NAMESPACE
						: OUTPUT_TOTAL;
	settings->unit_ns = self->style.unit_ns = self->milliseconds ? NS_PER_MS : NS_PER_US;
	self->style.section = sections[settings->output];
	tool->report = report;
	TRY(collect_sched_times(&tool->collector, &tool->target, settings));
	tool_announce(tool, "Tracing %s... Hit Ctrl-C to end.", subjects[settings->measure]);
	return tool_trace(tool);
}

/* clang-format off */
#define SHARED_OPTIONS(self)                                                                      \
	{ ARGUMENT_INTERVAL(&(self).tool) },                                                      \
	{ ARGUMENT_COUNT(&(self).tool) },                                                         \
	{ OPTION_TIMESTAMP(&(self).tool) },                                                       \
	{ OPTION('m', "milliseconds", NULL, "count in milliseconds, not microseconds"),           \
	  .flag = &(self).milliseconds },                                                         \
	{ OPTION('P', "pids", NULL, "a histogram for each process"), .flag = &(self).by_pid,      \
	  .clash = 1 },                                                                           \
	{ OPTION('L', "tids", NULL, "a histogram for each thread"), .flag = &(self).by_tid,       \
	  .clash = 1 },                                                                           \
	{ OPTION_PID('p') }
/* clang-format on */

static struct error *runqlat_main(struct command_line *line)
{
	struct sched_tool self = {
		.tool.run = run,
		.settings.measure = MEASURE_QUEUED,
	};
	const struct command_option options[] = {
		SHARED_OPTIONS(self),
		{ OPTION(0, "pidnss", NULL, "a histogram for each PID namespace"),
		  .flag = &self.by_namespace, .clash = 1 },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(runqlat, "how long threads wait for a CPU, as a histogram",
	      .about = "Shows how long threads wait for a CPU, once woken or preempted.\n",
	      .examples = "  wallprof runqlat 1 10       ten reports of a second each\n"
			  "  wallprof runqlat -mT 1      in milliseconds, with the time\n"
			  "  wallprof runqlat -L -p 185  each thread of process 185\n");

static struct error *cpudist_main(struct command_line *line)
{
	struct sched_tool self = {
		.tool.run = run,
		.settings.measure = MEASURE_ON_CPU,
	};
	const struct command_option options[] = {
		SHARED_OPTIONS(self),
		{ OPTION('O', "offcpu", NULL, "measure time off the CPU"), .flag = &self.off_cpu },
		{ OPTION('I', "include-idle", NULL, "include the CPUs' idle tasks"),
		  .flag = &self.settings.with_idle },
		{ OPTION('e', "extension", NULL, "add the average, total and count"),
		  .flag = &self.style.with_average },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(cpudist, "how long threads stay on or off a CPU, as a histogram",
	      .about = "Shows how long threads stay on a CPU at a stretch, or off it.\n",
	      .examples = "  wallprof cpudist 1 10       ten reports of a second each\n"
			  "  wallprof cpudist -O -p 185  the time off CPU of process 185\n"
			  "  wallprof cpudist -Pe        each process, with its average\n");
