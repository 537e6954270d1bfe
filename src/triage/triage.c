/* `wallprof triage`: the high-CPU runbook as one command. */
#include "bcc/tool.h"
#include "render/message.h"
#include "triage/measure.h"
#include "triage/output.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_S)
/* /proc counts in hundredths of a second. */
#define SHORTEST_WINDOW_NS (200 * NS_PER_MS)

struct triage_tool {
	struct tool tool;
	unsigned int as_json; /* by --format */
};

static void announce(uint64_t duration_ns)
{
	message_note("triage is tracing for %s", format_duration(duration_ns).text);
}

static struct error *run(struct tool *tool)
{
	_cleanup_(figures_deinit) struct figures figures = {};
	_cleanup_(triage_verdict_deinit) struct triage_verdict verdict = {};
	struct short_text shortest = format_duration(SHORTEST_WINDOW_NS);

	if (tool->duration_ns < SHORTEST_WINDOW_NS)
		return error_usage("-d must be at least %s", shortest.text);
	TRY(triage_measure(&tool->target, tool->duration_ns, announce, &figures));
	if (figures.window_ns < SHORTEST_WINDOW_NS / 2)
		return error_hint(error_new("stopped too soon for a verdict"),
				  "let it run for %s at least", shortest.text);
	triage_judge(&figures, &verdict);
	tool->json |= ((struct triage_tool *)tool)->as_json;
	(tool->json ? triage_print_json : triage_print_text)(&figures, &verdict);
	return NULL;
}

static struct error *triage_main(struct command_line *line)
{
	struct triage_tool self = { .tool.run = run, .tool.duration_ns = DEFAULT_WINDOW_NS };
	const struct command_option options[] = {
		{ OPTION('d', "duration", "SECONDS", "how long to look"), .by_default = "5",
		  .ns = &self.tool.duration_ns, .unit_ns = NS_PER_S },
		{ OPTION(0, "format", "FORMAT", "what to print"), .by_default = "text",
		  .choices = text_or_json, .choice = &self.as_json },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_COMMAND(
	triage, "find out in 5 s why the CPUs are busy, and what to run next",
	.about = "Looks at the CPUs, run queues, processes, system calls, stacks and quotas\n"
		 "at once, and ends in a verdict with the next command to run. Without the\n"
		 "rights for BPF, it goes by /proc alone.\n",
	.examples = "  sudo wallprof triage\n"
		    "  sudo wallprof triage --cgroup /system.slice/shop.service -d 10\n");
