#include "bcc/tool.h"

#include "render/message.h"

static void tool_deinit(struct tool **tool)
{
	collector_deinit(&(*tool)->collector);
	target_deinit(&(*tool)->target);
}

struct error *tool_main(struct tool *tool, const struct command_option *options,
			struct command_line *line)
{
	const struct command_option common[] = {
		{ OPTION(0, "cgroup", "PATH", "trace only this cgroup and those below it"),
		  .target = TARGET_CGROUP },
		{ OPTION(0, "container", "NAME|ID[,...]", "trace only these containers or pods"),
		  .target = TARGET_CONTAINER },
		{ OPTION(0, "json", NULL, "print JSON, one object a line"), .flag = &tool->json },
		{ OPTION(0, "ebpf", NULL,
			 "the BPF programs are compiled in; their source is in src/bpf"),
		  .refused = true },
		{},
	};
	_cleanup_(tool_deinit) struct tool *owned = tool;

	tool->name = line->name;
	tool->status = &line->status;
	tool->target.no_children = true;
	line->target = &tool->target;
	options_add(line, options);
	TRY(options_parse(line, common));
	tool->target.mode = tool->target.mode ?: TARGET_ALL;
	return tool->run(owned);
}

void tool_print_json(json_t *object)
{
	_cleanup_free_ char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(6));

	puts(text ?: "{}");
	json_decref(object);
}

void tool_print_interval(const struct tool *tool, const char *key, json_t *content)
{
	tool_print_json(json_pack("{sI sI sI so}", "time_unix_ns",
				  (json_int_t)clock_ns(CLOCK_REALTIME), "interval_ns",
				  (json_int_t)tool->elapsed_ns, "lost", (json_int_t)tool->lost, key,
				  content));
}

void tool_begin_report(const struct tool *tool)
{
	if (tool->json)
		return;
	putchar('\n');
	if (tool->timestamp)
		puts(clock_text(clock_ns(CLOCK_REALTIME)).text);
}

uint64_t tool_since_start_ns(const struct tool *tool, uint64_t monotonic_ns)
{
	return monotonic_ns > tool->start_ns ? monotonic_ns - tool->start_ns : 0;
}

uint64_t unix_time_ns(uint64_t monotonic_ns)
{
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC) + monotonic_ns;
}

struct short_text clock_text(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct short_text clock;
	struct tm parts;

	strftime(clock.text, sizeof(clock.text), "%H:%M:%S", localtime_r(&seconds, &parts));
	return clock;
}

struct short_text short_printf(const char *format, ...)
{
	struct short_text result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

uint64_t warn_of_losses(const uint64_t losses[TOOL_LOSS_COUNT])
{
	static const char *const causes[TOOL_LOSS_COUNT] = {
		[TOOL_LOSS_RING_FULL] = "events: they came faster than they were printed; hint: "
					"narrow the trace, or send the output to a file",
		[TOOL_LOSS_TALLIES_FULL] =
			"events: too many distinct rows; hint: narrow the trace, "
			"or give a shorter interval",
		[TOOL_LOSS_NO_MEMORY] = "threads: the kernel had no memory to follow them; hint: "
					"free some memory",
		[TOOL_LOSS_UNSEEN] =
			"events: the kernel did not run the hook at their start or end",
		[TOOL_LOSS_SKIPPED] = "events at most: the kernel skips a hook that is already "
				      "running on the same CPU",
	};
	uint64_t sum = 0;

	for (int cause = 0; cause < TOOL_LOSS_COUNT; cause++) {
		if (losses[cause])
			message_warning("lost %llu %s", (unsigned long long)losses[cause],
					causes[cause]);
		sum += losses[cause];
	}
	return sum;
}
