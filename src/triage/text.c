#include "base/escape.h"
#include "bcc/table.h"
#include "triage/output.h"

enum {
	MAX_CORES = 16,
	MAX_PROCESSES = 8,
	MAX_NAMES = 5,
	MAX_FRAMES = 5,
	STORM_RATE = 100, /* of threads or signals a second: from here it is worth a line */
};

/* Prints a line that may hold raw text. */
static _printf_(1, 2) void say(const char *format, ...)
{
	_cleanup_free_ char *line = FORMAT_ARGUMENTS(format);

	escape_write(stdout, line, ESCAPE_TEXT);
	putchar('\n');
}

#define PERCENT_CELL(share) TEXT_CELL(short_printf("%.0f%%", 100 * (share)).text)

static struct table begin_section(const struct column *columns)
{
	static const struct tool as_text;

	putchar('\n');
	return table_of_events(&as_text, columns);
}

static int compare_busiest_first(const void *a, const void *b)
{
	return COMPARE(core_busy(b), core_busy(a));
}

static void print_cores(const struct figures *figures)
{
	static const struct column columns[] = {
		{ "CPU", .width = -4 },   { "USER", .width = 6 },
		{ "SYSTEM", .width = 7 }, { "INTERRUPT", .width = 10 },
		{ "IOWAIT", .width = 7 }, { "STEAL", .width = 6 },
		{ "IDLE", .width = 6 },   {},
	};
	_cleanup_vec_ VEC(struct core_figures) cores = {};
	struct table table = begin_section(columns);

	vec_for_each(core, &figures->cores)
		vec_push(&cores, *core);
	if (cores.count > MAX_CORES) {
		vec_sort(&cores, compare_busiest_first);
		cores.count = MAX_CORES;
	}
	vec_for_each(core, &cores)
		TABLE_ROW(&table, NUMBER_CELL(core->cpu), PERCENT_CELL(core->share[CPU_USER]),
			  PERCENT_CELL(core->share[CPU_SYSTEM]),
			  PERCENT_CELL(core->share[CPU_INTERRUPT]),
			  PERCENT_CELL(core->share[CPU_IOWAIT]),
			  PERCENT_CELL(core->share[CPU_STEAL]),
			  PERCENT_CELL(core->share[CPU_IDLE]));
	if (cores.count < figures->cores.count)
		say("(the busiest %zu of %zu; --format json has all)", cores.count,
		    figures->cores.count);
}

static void print_queues(const struct figures *figures)
{
	printf("\nrun queues: %.2f threads waiting on average", figures->total.queued);
	if (figures->longest_queue)
		printf(", %u at most for one CPU", figures->longest_queue);
	printf("\n  latency: mean %s", format_duration(figures->mean_latency_ns).text);
	if (figures->p99_latency_ns)
		printf(", p50 under %s, p99 under %s",
		       format_duration(figures->p50_latency_ns).text,
		       format_duration(figures->p99_latency_ns).text);
	putchar('\n');
}

static void print_processes(const struct figures *figures)
{
	static const struct column columns[] = {
		{ "PID", .width = -7 },    { "COMM", .width = -16 },    { "CPU", .width = 5 },
		{ "USER", .width = 5 },    { "SYSTEM", .width = 7 },    { "QUEUED", .width = 7 },
		{ "STALLED", .width = 8 }, { .title = " SHORT-LIVED" }, {},
	};
	struct table table = begin_section(columns);
	size_t shown = 0;

	vec_for_each(process, &figures->processes) {
		if (!process_is_active(process) || ++shown > MAX_PROCESSES)
			continue;

		_cleanup_free_ char *children =
			process->short_lived_comm
				? xasprintf(" %.0f%% (%.1f a second, such as %s)",
					    100 * process->short_lived, process->short_lived_rate,
					    process->short_lived_comm)
				: xasprintf(" %.0f%%", 100 * process->short_lived);

		TABLE_ROW(&table, NUMBER_CELL(process->pid), TEXT_CELL(process->comm),
			  PERCENT_CELL(process_load(process)), PERCENT_CELL(process->user),
			  PERCENT_CELL(process->system), PERCENT_CELL(process->queued),
			  PERCENT_CELL(process->stuck + process->locked), TEXT_CELL(children));
	}
	if (!shown)
		say("(none was active)");
}

static void print_rates(const struct figures *figures)
{
	if (figures->traced)
		printf("\nsystem calls: %.0f a second\n", figures->total.syscall_rate);
	for (size_t i = 0; i < figures->syscalls.count && i < MAX_NAMES; i++)
		say("  %-26s %9.0f/s", figures->syscalls.items[i].name,
		    figures->syscalls.items[i].rate);
	if (figures->interrupts.count)
		puts("\ninterrupts:");
	for (size_t i = 0; i < figures->interrupts.count && i < MAX_NAMES; i++)
		say("  %-26s %9.0f/s %5.1f%% of a CPU", figures->interrupts.items[i].name,
		    figures->interrupts.items[i].rate, 100 * figures->interrupts.items[i].load);
}

static void print_stacks(const struct figures *figures)
{
	if (figures->stacks.count)
		puts("\nhottest stacks:");
	vec_for_each(stack, &figures->stacks) {
		size_t first = stack->depth > MAX_FRAMES ? stack->depth - MAX_FRAMES : 0;

		printf("  %3.0f%% ", 100 * stack->share);
		escape_write(stdout, stack->comm, ESCAPE_TEXT);
		printf(" (%d): %s", stack->pid, first ? "... > " : "");
		for (size_t i = first; i < stack->depth; i++) {
			fputs(i > first ? " > " : "", stdout);
			escape_write(stdout, stack->frames[i], ESCAPE_TEXT);
		}
		putchar('\n');
	}
}

static void print_limits_and_storms(const struct figures *figures)
{
	size_t shown = 0;

	printf("\nthrottled cgroups:%s\n", figures->cgroups.count ? "" : " none");
	for (size_t i = 0; i < figures->cgroups.count && i < MAX_NAMES; i++)
		say("  %s: quota %.2f CPUs, used up in %.0f%% of periods",
		    figures->cgroups.items[i].path, figures->cgroups.items[i].quota,
		    100 * figures->cgroups.items[i].periods);
	if (!figures->traced)
		return;
	say("each second: %.0f short-lived processes, %.0f new threads, %.0f signals",
	    figures->total.short_lived_rate, figures->total.thread_rate,
	    figures->total.signal_rate);
	vec_for_each(process, &figures->processes)
		if (process->thread_rate + process->signal_rate >= STORM_RATE &&
		    ++shown <= MAX_NAMES)
			say("  %s (pid %d): %.0f threads, %.0f signals", process->comm,
			    process->pid, process->thread_rate, process->signal_rate);
}

void triage_print_text(const struct figures *figures, const struct triage_verdict *verdict)
{
	const struct diagnosis *first = verdict->all.items;

	say("%s, %s: load average %.2f %.2f %.2f on %zu CPUs", figures->scope ?: "this machine",
	    format_duration(figures->window_ns).text, figures->load_average[0],
	    figures->load_average[1], figures->load_average[2], figures->cores.count);
	if (figures->scope)
		say("(the load average, CPUs and interrupts are the whole machine's)");
	print_cores(figures);
	print_queues(figures);
	print_processes(figures);
	print_rates(figures);
	print_stacks(figures);
	print_limits_and_storms(figures);
	vec_for_each(gap, &figures->missing) {
		putchar('\n');
		say("%s: %s", gap->partial ? "incomplete" : "missing", gap->text);
	}
	printf("\nVerdict: %s\n", situation_title(first->situation));
	vec_for_each(line, &first->evidence)
		say("  - %s", *line);
	for (size_t i = 1; i < verdict->all.count; i++)
		say("Also: %s: %s", situation_title(verdict->all.items[i].situation),
		    verdict->all.items[i].evidence.items[0]);
	say("Next: %s", first->next);
}
