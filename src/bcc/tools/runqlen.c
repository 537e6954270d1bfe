/* runqlen: how many threads wait for each CPU. */
#include "bcc/histogram.h"
#include "bcc/measures.h"

struct runqlen {
	struct tool tool;
	bool occupancy, per_cpu;
};

static void merge_cpus(struct tallies *tallies)
{
	for (; tallies->all.count > 1; tallies->all.count--)
		histogram_merge(tallies->all.items[0].counters,
				tallies->all.items[tallies->all.count - 1].counters);
}

static void print_occupancy(const struct runqlen *self, const struct tallies *tallies)
{
	json_t *rows = json_array();

	tool_begin_report(&self->tool);
	vec_for_each(tally, &tallies->all) {
		const struct histogram *lengths = tally->counters;
		uint64_t samples = histogram_count(lengths), occupied = samples - lengths->slots[0];
		double percent = samples ? 100.0 * (double)occupied / (double)samples : 0;

		json_array_append_new(rows,
				      json_pack("{so* sI sI}", "cpu",
						self->per_cpu ? json_integer(tally->key.id) : NULL,
						"samples", (json_int_t)samples, "occupied",
						(json_int_t)occupied));
		if (self->tool.json)
			continue;
		if (self->per_cpu)
			printf("runqocc, CPU %-3u %6.2f%%\n", tally->key.id, percent);
		else
			printf("runqocc: %.2f%%\n", percent);
	}
	if (self->tool.json)
		tool_print_interval(&self->tool, "rows", rows);
	else
		json_decref(rows);
}

static void report(struct tool *tool, struct tallies *tallies)
{
	const struct runqlen *self = (const struct runqlen *)tool;
	const struct histogram_style style = { .title = "runqlen",
					       .section = self->per_cpu ? "cpu" : NULL };

	if (!self->per_cpu)
		merge_cpus(tallies);
	if (self->occupancy)
		print_occupancy(self, tallies);
	else
		histograms_print(tool, &style, tallies);
}

static struct error *run(struct tool *tool)
{
	TRY(collect_queue_lengths(&tool->collector, &tool->target));
	tool_announce(tool, "Sampling run queue length... Hit Ctrl-C to end.");
	return tool_trace(tool);
}

static struct error *runqlen_main(struct command_line *line)
{
	struct runqlen self = {
		.tool.run = run,
		.tool.report = report,
	};
	const struct command_option options[] = {
		{ ARGUMENT_INTERVAL(&self.tool) },
		{ ARGUMENT_COUNT(&self.tool) },
		{ OPTION_TIMESTAMP(&self.tool) },
		{ OPTION('O', "runqocc", NULL, "show the share of samples with a thread waiting"),
		  .flag = &self.occupancy },
		{ OPTION('C', "cpus", NULL, "report each CPU apart"), .flag = &self.per_cpu },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(runqlen, "how many threads wait for each CPU",
	      .about = "Samples, 99 times a second, how many threads are waiting for each CPU.\n",
	      .examples = "  wallprof runqlen 1 10  ten reports of a second each\n"
			  "  wallprof runqlen -C    a histogram for each CPU\n"
			  "  wallprof runqlen -O    how often any thread is waiting\n");
