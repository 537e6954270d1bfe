/* `wallprof triage`: the high-CPU runbook as one command. */
#include "bcc/tool.h"
#include "render/message.h"
#include "triage/measure.h"
#include "triage/output.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_S)
/* /proc counts in hundredths of a second. */
#define SHORTEST_WINDOW_NS (200 * NS_PER_MS)

static struct error *parse_format(void *json, const char *flag, const char *text)
{
	*(bool *)json = strcasecmp(text, "json") == 0;
	if (*(bool *)json || strcasecmp(text, "text") == 0)
		return NULL;
	return error_hint(error_usage("%s: unknown format '%s'", flag, text), "give text or json");
}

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
	(tool->json ? triage_print_json : triage_print_text)(&figures, &verdict);
	return NULL;
}

static struct error *run_triage(int argc, char **argv, int *status)
{
	struct tool tool = {
		.about = "Looks at the CPUs, run queues, processes, system calls, stacks and "
			 "quotas at\n"
			 "once, and ends in a verdict with the next command to run. Without the "
			 "rights\n"
			 "for BPF, it goes by /proc alone.\n",
		.examples = "  sudo wallprof triage\n"
			    "  sudo wallprof triage --cgroup /system.slice/shop.service -d 10\n",
		.run = run,
		.duration_ns = DEFAULT_WINDOW_NS,
	};
	const struct tool_option options[] = {
		{ OPTION('d', "duration", "SECONDS", "how long to look (default 5)"),
		  .ns = &tool.duration_ns, .unit_ns = NS_PER_S },
		{ OPTION(0, "format", "FORMAT", "text (default) or json"), .parse = parse_format,
		  .into = &tool.json },
		{},
	};

	return tool_main(&tool, options, &(struct tool_call){ "triage", argc, argv, status });
}

static const struct command triage_command = {
	.name = "triage",
	.summary = "find out in 5 s why the CPUs are busy, and what to run next",
	.run = run_triage,
};
REGISTER(commands, triage_command);
