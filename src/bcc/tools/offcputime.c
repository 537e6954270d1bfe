/* offcputime, offwaketime and wakeuptime: time off the CPU, by stack. */
#include "bcc/intervals.h"
#include "bcc/stack_tool.h"
#include "render/message.h"

struct wait_tool {
	struct stack_tool stack;
	struct interval_filter filter;
};

static char *heading_of(const struct stack_tool *tool)
{
	_cleanup_free_ char *subject = stack_tool_subject(tool);

	if (tool->style.layout == LAYOUT_OFF_CPU)
		return xasprintf("Tracing off-CPU time (us) of %s by %s stack", subject,
				 stack_tool_stacks(tool));
	return xasprintf("Tracing blocked time (us) by %s %sstack", stack_tool_stacks(tool),
			 tool->style.layout == LAYOUT_OFF_WAKE ? "off-CPU and waker " : "");
}

static void warn_if_blurred(const struct capture *capture, uint64_t needed_ns)
{
	uint64_t highest_ns = capture_highest_threshold_ns(capture);

	if (needed_ns && highest_ns > needed_ns)
		message_warning("waits came too fast to record each, so -m, -M and --state may "
				"misjudge up to %s of each; hint: trace fewer threads",
				format_duration(highest_ns).text);
}

static struct error *run(struct tool *tool)
{
	struct wait_tool *self = (struct wait_tool *)tool;
	struct stack_tool *stack = &self->stack;
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_free_ char *heading = heading_of(stack);

	if (self->filter.max_ns && self->filter.max_ns < self->filter.min_ns)
		return error_hint(error_usage("-M is less than -m"), "both are in microseconds");
	self->filter.with_queueing = stack->style.layout == LAYOUT_OFF_CPU;
	stack->recorder.no_wakers = stack->style.layout == LAYOUT_OFF_CPU;
	stack->recorder.no_cpu_samples = true;
	stack->recorder.no_tasks = true;
	stack->recorder.threshold_ns = intervals_threshold_ns(&self->filter);
	TRY(stack_tool_record(stack, heading, &capture));
	if (self->filter.with_queueing)
		warn_if_blurred(capture, stack->recorder.threshold_ns);

	_cleanup_vec_ event_list events = intervals_select(capture, &self->filter);
	_cleanup_(stack_rows_deinit) struct stack_rows rows = { .tool = tool,
								.style = &stack->style,
								.capture = capture };

	vec_for_each(event, &events)
		if (stack_tool_wants(stack, capture, *event))
			stack_rows_add(&rows, *event, (*event)->weight_ns);
	stack_rows_print(&rows);
	return NULL;
}

static struct error *parse_mask(void *into, const char *flag, const char *text)
{
	char *end;
	unsigned long mask = strtoul(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);

	*(uint64_t *)into = mask;
	if (end != text && !*end && mask <= UINT16_MAX)
		return NULL;
	return error_hint(
		error_usage("%s: '%s' is no mask of task states", flag, text),
		"give 1 for interruptible waits, 2 for uninterruptible, 0 for preemption");
}

/* clang-format off */
#define LENGTH_OPTIONS(self)                                                                      \
	{ OPTION('m', "min-block-time", "US", "leave out waits shorter than this"),               \
	  .ns = &(self).filter.min_ns, .unit_ns = NS_PER_US, .may_be_zero = true },               \
	{ OPTION('M', "max-block-time", "US", "leave out waits longer than this"),                \
	  .ns = &(self).filter.max_ns, .unit_ns = NS_PER_US }

#define THREAD_OPTIONS(self)                                                                      \
	{ OPTION_PID('p'), .clash = CLASH_THREADS },                                              \
	{ OPTION_TID('t'), .clash = CLASH_THREADS },                                              \
	{ OPTION('u', "user-threads-only", NULL, "leave out kernel threads"),                     \
	  .flag = &(self).stack.only_user_threads, .clash = CLASH_THREADS },                      \
	{ OPTION('k', "kernel-threads-only", NULL, "trace only kernel threads"),                  \
	  .flag = &(self).stack.only_kernel_threads, .clash = CLASH_THREADS },                    \
	{ OPTION(0, "state", "MASK", "1: interruptible, 2: uninterruptible, 0: preempted"),       \
	  .flag = &(self).filter.by_state, .parse = parse_mask, .into = &(self).filter.state_mask }
/* clang-format on */

static struct error *offcputime_main(struct command_line *line)
{
	struct wait_tool self = {
		.stack.tool.run = run,
		.stack.style.layout = LAYOUT_OFF_CPU,
	};
	const struct command_option options[] = {
		THREAD_OPTIONS(self),
		LENGTH_OPTIONS(self),
		STACK_CHOICE_OPTIONS(&self.stack),
		{ OPTION('s', "offset", NULL, "show each frame's offset in its function"),
		  .flag = &self.stack.style.offsets, .clash = CLASH_FOLDED },
		STACK_OUTPUT_OPTIONS(&self.stack),
		{},
	};

	return tool_main(&self.stack.tool, options, line);
}
REGISTER_TOOL(offcputime, "time off the CPU, by stack",
	      .about = "Sums all time off the CPU by stack, queueing for a CPU included.\n",
	      .examples = "  wallprof offcputime -p 185 5          process 185, for 5 s\n"
			  "  wallprof offcputime -df -p 185 30     folded, for `wallprof flame`\n"
			  "  wallprof offcputime -p 185 --state 2  only uninterruptible waits\n");

static struct error *offwaketime_main(struct command_line *line)
{
	struct wait_tool self = {
		.stack.tool.run = run,
		.stack.style.layout = LAYOUT_OFF_WAKE,
	};
	const struct command_option options[] = {
		THREAD_OPTIONS(self),
		LENGTH_OPTIONS(self),
		STACK_CHOICE_OPTIONS(&self.stack),
		STACK_OUTPUT_OPTIONS(&self.stack),
		{},
	};

	return tool_main(&self.stack.tool, options, line);
}
REGISTER_TOOL(offwaketime, "blocked time, by stack and by the waker's stack",
	      .about = "Sums blocked time by the stack that waited and the one that woke it.\n",
	      .examples = "  wallprof offwaketime -p 185 30    process 185, for 30 s\n"
			  "  wallprof offwaketime -fU -m 1000  folded user stacks of "
			  "waits from 1 ms\n");

static struct error *wakeuptime_main(struct command_line *line)
{
	struct wait_tool self = {
		.stack.tool.run = run,
		.stack.style = { .layout = LAYOUT_WAKEUP, .only_kernel = true, .addresses = true },
	};
	const struct command_option options[] = {
		{ OPTION_PID('p'), .clash = CLASH_THREADS },
		{ OPTION('u', "useronly", NULL, "leave out the waits of kernel threads"),
		  .flag = &self.stack.only_user_threads, .clash = CLASH_THREADS },
		LENGTH_OPTIONS(self),
		{ OPTION('v', "verbose", NULL, "needless: blocks always show addresses") },
		STACK_OUTPUT_OPTIONS(&self.stack),
		{},
	};

	return tool_main(&self.stack.tool, options, line);
}
REGISTER_TOOL(wakeuptime, "blocked time, by the waker's kernel stack",
	      .about = "Sums blocked time by the kernel stack that ended the wait.\n",
	      .examples = "  wallprof wakeuptime -p 185 5  what wakes process 185, for 5 s\n"
			  "  wallprof wakeuptime -fu 5     folded, without kernel threads\n");
