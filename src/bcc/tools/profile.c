/* profile: on-CPU stacks, sampled by a timer. */
#include "bcc/measures.h"
#include "bcc/stack_tool.h"
#include "host/cpu_times.h"
#include "trace/loader.h"

enum {
	BCC_FREQUENCY_HZ = 49,
	MAX_FREQUENCY_HZ = 10000,
};

struct profile_tool {
	struct stack_tool stack;
	uint64_t period_ns, cpu;
	bool one_cpu, with_idle;
	cpu_times at_start;
	uint64_t started_ns;
};

static void note_idle_times(struct stack_tool *stack)
{
	struct profile_tool *self = (struct profile_tool *)stack;

	self->at_start = cpu_times_read();
	self->started_ns = clock_ns(CLOCK_MONOTONIC);
}

/* The recorder samples only threads, so idle samples are worked out from the kernel's own count. */
static void add_idle(const struct profile_tool *self, struct stack_rows *rows)
{
	_cleanup_vec_ cpu_times times = cpu_times_read();
	double samples = (double)rows->capture->info.window_ns / NS_PER_S *
			 (double)self->stack.recorder.frequency_hz;
	double elapsed_ns = (double)(clock_ns(CLOCK_MONOTONIC) - self->started_ns);

	cpu_times_subtract(&times, &self->at_start);
	vec_for_each(time, &times) {
		double share = (double)(time->ns[CPU_IDLE] + time->ns[CPU_IOWAIT]) / elapsed_ns;

		if (!self->one_cpu || time->cpu == self->cpu)
			stack_rows_add_idle(rows, time->cpu, (uint64_t)(share * samples));
	}
}

static char *heading_of(const struct profile_tool *self)
{
	_cleanup_free_ char *subject = stack_tool_subject(&self->stack);

	return xasprintf("Sampling at %llu Hertz of %s by %s stack%s",
			 (unsigned long long)self->stack.recorder.frequency_hz, subject,
			 stack_tool_stacks(&self->stack),
			 self->one_cpu ? short_printf(" on CPU#%d", (int)self->cpu).text : "");
}

static struct error *run(struct tool *tool)
{
	struct profile_tool *self = (struct profile_tool *)tool;
	struct stack_tool *stack = &self->stack;
	_cleanup_(capture_destroyp) struct capture *capture = NULL;

	TRY(check_cpu_number("-C", self->cpu));
	TRY(loader_prepare());
	TRY(perf_events_check("sample the CPUs"));
	if (self->with_idle)
		TRY(check_idle_is_in(&tool->target));
	if (self->period_ns)
		stack->recorder.frequency_hz = NS_PER_S / self->period_ns;
	stack->on_start = self->with_idle ? note_idle_times : NULL;

	_cleanup_free_ char *heading = heading_of(self);

	TRY(stack_tool_record(stack, heading, &capture));

	_cleanup_(stack_rows_deinit) struct stack_rows rows = { .tool = tool,
								.style = &stack->style,
								.capture = capture };
	/* Over the budget of records, one sample stands for several. */
	const uint64_t period_ns = capture->info.cpu_period_ns;

	vec_for_each(event, &capture->events)
		if (event->state == STATE_RUNNING && stack_tool_wants(stack, capture, event) &&
		    (!self->one_cpu || event->cpu == self->cpu))
			stack_rows_add(&rows, event, event->weight_ns / period_ns);
	if (self->with_idle)
		add_idle(self, &rows);
	stack_rows_print(&rows);
	return NULL;
}

static struct error *profile_main(struct command_line *line)
{
	struct profile_tool self = {
		.stack.tool.run = run,
		.stack.style.layout = LAYOUT_PROFILE,
		.stack.recorder = { .frequency_hz = BCC_FREQUENCY_HZ,
				    .no_waits = true,
				    .no_wakers = true },
	};
	const struct command_option options[] = {
		{ OPTION_PID('p') },
		{ OPTION_TID('L') },
		{ OPTION('F', "frequency", "HZ", "samples a second (default 49)"),
		  .number = &self.stack.recorder.frequency_hz, .min = 1, .max = MAX_FREQUENCY_HZ,
		  .clash = CLASH_RATE },
		{ OPTION('c', "count", "PERIOD", "nanoseconds of CPU time between samples"),
		  .number = &self.period_ns, .min = NS_PER_S / MAX_FREQUENCY_HZ, .max = NS_PER_S,
		  .clash = CLASH_RATE },
		{ OPTION('C', "cpu", "N", "show only this CPU"), .number = &self.cpu,
		  .flag = &self.one_cpu },
		{ OPTION('I', "include-idle", NULL, "add a row for each CPU's idle time"),
		  .flag = &self.with_idle },
		{ OPTION('a', "annotations", NULL, "mark kernel frames with _[k]"),
		  .flag = &self.stack.style.annotated },
		{ OPTION('A', "address", NULL, "show each frame's address, unless folded"),
		  .flag = &self.stack.style.addresses },
		STACK_CHOICE_OPTIONS(&self.stack),
		STACK_OUTPUT_OPTIONS(&self.stack),
		{ OPTION(0, "hash-storage-size", "N", "needless: there is no limit to raise") },
		{ OPTION_MAP_FILTER("cgroupmap") },
		{ OPTION_MAP_FILTER("mntnsmap") },
		{},
	};
	struct error *error = tool_main(&self.stack.tool, options, line);

	vec_deinit(&self.at_start);
	return error;
}
REGISTER_TOOL(profile, "on-CPU stacks, sampled by a timer",
	      .about = "Samples the stacks of the threads that are on a CPU.\n",
	      .examples = "  wallprof profile 5            everything, for 5 s\n"
			  "  wallprof profile -U -p 185    the user stacks of process 185\n"
			  "  wallprof profile -afF 99 30   folded, for `wallprof flame`\n");
