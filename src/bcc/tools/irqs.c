/* hardirqs and softirqs: the time that each kind of interrupt takes. */
#include "bcc/histogram.h"
#include "bcc/measures.h"
#include "bcc/table.h"

struct irq_tool {
	struct tool tool;
	struct interrupt_settings settings;
	uint64_t cpu;
	bool nanoseconds, counts, distribution, one_cpu;
};

static int compare_totals(const void *a, const void *b)
{
	const struct histogram *first = ((const struct tally_sum *)a)->counters;
	const struct histogram *second = ((const struct tally_sum *)b)->counters;

	return COMPARE(first->total, second->total);
}

static int compare_counts(const void *a, const void *b)
{
	return COMPARE(histogram_count(((const struct tally_sum *)a)->counters),
		       histogram_count(((const struct tally_sum *)b)->counters));
}

static void print_totals(const struct irq_tool *self, const char *kind, struct tallies *tallies)
{
	uint64_t unit_ns = self->settings.unit_ns;
	struct short_text total =
		short_printf("TOTAL_%s", self->counts ? "count" : histogram_unit_name(unit_ns));
	const struct column columns[] = {
		{ self->settings.hard ? "HARDIRQ" : "SOFTIRQ", self->settings.hard ? -26 : -16,
		  .key = kind },
		{ .title = total.text, .width = 11 },
		{ .key = "count" },
		{ .key = "total_ns" },
		{},
	};

	vec_sort(&tallies->all, self->counts ? compare_counts : compare_totals);
	tool_begin_report(&self->tool);

	struct table table = table_begin(&self->tool, columns);

	vec_for_each(tally, &tallies->all) {
		const struct histogram *times = tally->counters;
		uint64_t count = histogram_count(times);

		TABLE_ROW(&table, TEXT_CELL(tally->label.name),
			  NUMBER_CELL(self->counts ? count : times->total / unit_ns),
			  NUMBER_CELL(count), NUMBER_CELL(times->total));
	}
	table_end(&table);
}

static void report(struct tool *tool, struct tallies *tallies)
{
	const struct irq_tool *self = (const struct irq_tool *)tool;
	const struct histogram_style style = { .unit_ns = self->settings.unit_ns,
					       .section =
						       self->settings.hard ? "hardirq" : "softirq",
					       .section_by_name = true };

	name_interrupts(tallies);
	if (!self->distribution) {
		print_totals(self, style.section, tallies);
		return;
	}

	struct histogram_report histograms = histograms_begin(tool, &style);

	vec_for_each(tally, &tallies->all)
		histograms_add(&histograms, 0, tally->label.name, tally->counters);
	histograms_end(&histograms);
}

static struct error *run(struct tool *tool)
{
	struct irq_tool *self = (struct irq_tool *)tool;

	TRY(check_cpu_number("-c", self->cpu));
	self->settings.cpu = self->one_cpu ? (int)self->cpu : -1;
	self->settings.unit_ns = self->nanoseconds ? 1 : NS_PER_US;
	TRY(collect_interrupts(&tool->collector, &tool->target, &self->settings));
	tool_announce(tool, "Tracing %s irq %s... Hit Ctrl-C to end.",
		      self->settings.hard ? "hard" : "soft",
		      self->counts ? "events" : "event time");
	return tool_trace(tool);
}

static struct error *irqs_main(struct irq_tool *self, struct command_line *line)
{
	const struct command_option options[] = {
		{ ARGUMENT_INTERVAL(&self->tool) },
		{ ARGUMENT_COUNT(&self->tool) },
		{ OPTION_TIMESTAMP(&self->tool) },
		{ OPTION('N', "nanoseconds", NULL, "count in nanoseconds, not microseconds"),
		  .flag = &self->nanoseconds, .clash = 1 },
		{ OPTION('d', "dist", NULL, "a histogram of times for each"),
		  .flag = &self->distribution, .clash = 2 },
		{ OPTION('C', self->settings.hard ? "count" : "events", NULL,
			 "show how many there were, not their time"),
		  .flag = &self->counts, .clash = 1 | 2 },
		{ OPTION('c', "cpu", "N", "trace only this CPU"), .number = &self->cpu,
		  .flag = &self->one_cpu },
		{},
	};

	self->tool.run = run;
	self->tool.report = report;
	return tool_main(&self->tool, options, line);
}

static struct error *hardirqs_main(struct command_line *line)
{
	return irqs_main(&(struct irq_tool){ .settings.hard = true }, line);
}
REGISTER_TOOL(hardirqs, "the time spent in each interrupt handler",
	      .about = "Sums the time spent in each device's interrupt handler.\n"
		       "With --cgroup, only while a thread of that cgroup had the CPU.\n",
	      .examples = "  wallprof hardirqs 1 10  ten reports of a second each\n"
			  "  wallprof hardirqs -d    as histograms\n"
			  "  wallprof hardirqs -Cc0  the counts on CPU 0\n");

static struct error *softirqs_main(struct command_line *line)
{
	return irqs_main(&(struct irq_tool){ .settings.soft = true }, line);
}
REGISTER_TOOL(softirqs, "the time spent in each kind of softirq",
	      .about = "Sums the time spent in each kind of softirq.\n"
		       "With --cgroup, only while a thread of that cgroup had the CPU.\n",
	      .examples = "  wallprof softirqs 1 10   ten reports of a second each\n"
			  "  wallprof softirqs -NT 1  in nanoseconds, with the time\n");
