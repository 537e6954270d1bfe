/* funclatency: how long functions take, as a histogram. */
#include <signal.h>

#include "bcc/histogram.h"
#include "bcc/probe_tool.h"
#include "host/proc.h"
#include "render/message.h"

struct section {
	const char *function;
	uint32_t pid;
	struct histogram histogram;
};

struct funclatency {
	struct probe_tool base;
	struct histogram_style style;
	const char *pattern;
	uint64_t level;
	bool microseconds, milliseconds, by_function, is_regex, verbose;
	VEC(struct section) sections;
	struct map places; /* by function and pid: 1 + an index into them */
};

static void count_call(void *context, const struct call *call, const struct hit *end)
{
	struct funclatency *self = context;
	const char *function = self->by_function ? call->name : NULL;
	uint32_t pid = self->by_function ? end->pid : 0;
	uint64_t ns = end->time_ns - call->start.time_ns;

	if (self->level && call->depth >= self->level)
		return;

	struct map_entry *place = map_insert(&self->places, hash_number((uintptr_t)function) + pid);

	if (!place->value) {
		vec_push(&self->sections, { .function = function, .pid = pid });
		place->value = self->sections.count;
	}

	struct histogram *histogram = &self->sections.items[place->value - 1].histogram;

	histogram->slots[histogram_slot(ns / self->style.unit_ns)]++;
	histogram->total += ns;
}

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return strcmp(a->function, b->function) ?: COMPARE(a->pid, b->pid);
}

static void report(struct tool *tool, struct tallies *unused)
{
	struct funclatency *self = (struct funclatency *)tool;
	struct histogram_report report = histograms_begin(tool, &self->style);

	(void)unused;
	if (self->by_function)
		vec_sort(&self->sections, compare_sections);
	vec_for_each(section, &self->sections) {
		_cleanup_free_ char *name =
			section->function ? xasprintf("%s [%u]", section->function, section->pid)
					  : NULL;

		histograms_add(&report, section->pid, name ?: "", &section->histogram);
	}
	histograms_end(&report);
	vec_deinit(&self->sections);
	map_deinit(&self->places);
}

/* A handler of one of these may throw through any function, or walk the stack. */
static bool may_unwind_from_signal(uint64_t caught)
{
	/* The first real-time signal is the one by which the C library cancels a thread. */
	static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF, __SIGRTMIN };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (caught >> (signals[i] - 1) & 1)
			return true;
	return false;
}

/* On Linux 6.11 to 6.13 a uretprobe makes a system call, which a seccomp filter can make fatal. */
static bool can_bear_uretprobes(const struct target *target)
{
	struct proc_status status;

	vec_for_each(pid, &target->ids)
		if (!proc_read_status(*pid, &status) || status.has_seccomp ||
		    may_unwind_from_signal(status.caught_signals))
			return false;
	return target->mode == TARGET_PIDS;
}

static struct error *run(struct tool *tool)
{
	struct funclatency *self = (struct funclatency *)tool;

	TRY(spec_parse_function(&self->base.spec, self->pattern, self->is_regex));
	if (!self->base.spec.file && tool->target.mode == TARGET_ALL)
		return error_hint(error_usage("'%s' names no file, and the kernel's functions are "
					      "not timed",
					      self->pattern),
				  "give LIBRARY:FUNCTION or /PATH:FUNCTION, or add -p PID");
	self->base.spec.may_use_uretprobes = can_bear_uretprobes(&tool->target);
	self->style = (struct histogram_style){
		.unit_ns = self->milliseconds   ? NS_PER_MS
			   : self->microseconds ? NS_PER_US
						: 1,
		.section = self->by_function ? "Function" : NULL,
		.section_by_name = true,
		.with_average = true,
	};
	TRY(probe_tool_start(&self->base, count_call));

	size_t count = prober_function_count(self->base.prober);

	for (size_t i = 0; self->verbose && i < count; i++)
		message_note("probing %s", prober_function(self->base.prober, i));
	tool_announce(tool, "Tracing %zu functions for \"%s\"... Hit Ctrl-C to end.", count,
		      self->pattern);
	return probe_tool_trace(&self->base);
}

static struct error *funclatency_main(struct command_line *line)
{
	struct funclatency self = {
		.base.tool.run = run,
		.base.tool.report = report,
	};
	struct tool *tool = &self.base.tool;
	const struct command_option options[] = {
		{ ARGUMENT("PATTERN",
			   "FUNCTION, LIBRARY:FUNCTION or /PATH:FUNCTION; * matches any text"),
		  .text = &self.pattern, .required = true },
		{ OPTION_PID('p') },
		{ OPTION('i', "interval", "SECONDS", "report this often"), .ns = &tool->interval_ns,
		  .unit_ns = NS_PER_S },
		{ OPTION('d', "duration", "SECONDS", "end after this long"),
		  .ns = &tool->duration_ns, .unit_ns = NS_PER_S },
		{ OPTION_TIMESTAMP(tool) },
		{ OPTION('u', "microseconds", NULL, "count in microseconds, not nanoseconds"),
		  .flag = &self.microseconds, .clash = 1 },
		{ OPTION('m', "milliseconds", NULL, "count in milliseconds"),
		  .flag = &self.milliseconds, .clash = 1 },
		{ OPTION('F', "function", NULL, "a histogram for each function and process"),
		  .flag = &self.by_function },
		{ OPTION('r', "regexp", NULL, "the function is a regular expression"),
		  .flag = &self.is_regex },
		{ OPTION('l', "level", "N", "count calls nested up to N deep (default: all)"),
		  .number = &self.level, .min = 1 },
		{ OPTION('v', "verbose", NULL, "name the probed functions"),
		  .flag = &self.verbose },
		{},
	};

	return probe_tool_main(&self.base, options, line);
}
REGISTER_TOOL(funclatency, "how long a function takes, as a histogram",
	      .about = "Times the calls of a program's or a library's functions.\n",
	      .examples = "  wallprof funclatency -p 185 -u handle     handle() in process 185\n"
			  "  wallprof funclatency -i 1 c:fsync         libc's, in every process\n"
			  "  wallprof funclatency -F -p 185 'parse_*'  a histogram for each\n");
