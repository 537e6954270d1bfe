/* killsnoop: a line for each signal. */
#include <sys/syscall.h>

#include "bcc/table.h"
#include "bpf/bcc/signals.h"
#include "bpf/bcc/signals.skel.h"
#include "host/host.h"

struct killsnoop {
	struct tool tool;
	struct table table;
	struct signal_settings settings;
	uint64_t target_pid;
};

static struct error *parse_signal(const char *flag, const char *word, uint64_t *signal)
{
	const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;

	for (*signal = 1; *signal <= SIGNAL_LIMIT; ++*signal)
		if (sigabbrev_np((int)*signal) && !strcasecmp(sigabbrev_np((int)*signal), name))
			return NULL;

	struct error *error = parse_number(flag, word, 0, SIGNAL_LIMIT, signal);

	return error ? error_hint(error, "give numbers or names, such as 9,TERM") : NULL;
}

static struct error *parse_signals(void *into, const char *flag, const char *text)
{
	struct signal_settings *settings = into;
	_cleanup_free_ char *copy = xstrdup(text);
	uint64_t signal;

	settings->some_signals = true;
	if (!text[strspn(text, LIST_SEPARATORS)])
		return error_usage("%s: the list of signals is empty", flag);
	for (char *rest = copy, *word; (word = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		TRY(parse_signal(flag, word, &signal));
		settings->wanted[signal] = true;
	}
	return NULL;
}

static void print_signal(struct tool *tool, const void *record, size_t size)
{
	static const char *const origins[] = {
		[SENT_BY_KERNEL] = "[kernel]", [SENT_FROM_OUTSIDE] = "[outside]"
	};
	const struct signal_event *event = record;
	uint64_t unix_ns = unix_time_ns(event->sender.time_ns);

	(void)size;
	TABLE_ROW(&((struct killsnoop *)tool)->table, NUMBER_CELL(unix_ns),
		  TEXT_CELL(clock_text(unix_ns).text), NUMBER_CELL(event->sender.pid),
		  TEXT_CELL(origins[event->origin] ?: event->sender.comm),
		  NUMBER_CELL(event->signal), NUMBER_CELL(event->target_pid),
		  NUMBER_CELL(event->target_tid), NUMBER_CELL(event->result));
}

static struct error *run(struct tool *tool)
{
	struct killsnoop *self = (struct killsnoop *)tool;
	int pid_width = host_pid_digits() + 1;
	const struct column columns[] = {
		{ .key = "time_unix_ns" },
		{ .title = "TIME", .width = -9 },
		{ "PID", -pid_width, .key = "pid" },
		{ "COMM", -16, .key = "comm" },
		{ "SIG", -4, .key = "signal" },
		{ "TPID", -pid_width, .key = "target_pid" },
		{ .key = "target_tid" },
		{ "RESULT", .key = "result" },
		{},
	};
	struct signals_bpf *bpf;

	COLLECTOR_OPEN(&tool->collector, signals_bpf, bpf, &tool->target);
	self->settings.only_target = self->target_pid;
	bpf->rodata->settings = self->settings;
	TRY(collector_start(&tool->collector));
	tool_announce(tool, NULL);
	self->table = table_of_events(tool, columns);
	return tool_trace(tool);
}

static struct error *killsnoop_main(struct command_line *line)
{
	struct killsnoop self = {
		.tool.run = run,
		.tool.event = print_signal,
		.settings.calls = SIGNAL_CALLS,
	};
	const struct command_option options[] = {
		{ OPTION('x', "failed", NULL, "show only those that failed"),
		  .flag = &self.settings.only_failures },
		{ OPTION('p', "pid", "PID[,PID]", "show only those that these processes send"),
		  .target = TARGET_PIDS },
		{ OPTION('T', "tpid", "PID", "show only those sent to this process or thread"),
		  .number = &self.target_pid, .min = 1 },
		{ OPTION('s', "signal", "LIST", "show only these signals, by number or name"),
		  .parse = parse_signals, .into = &self.settings },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(killsnoop, "each signal, with its sender and target",
	      .about = "Prints each signal, whether a system call or the kernel sent it.\n",
	      .examples = "  wallprof killsnoop -T 185    who signals process 185\n"
			  "  wallprof killsnoop -s 9,15   only SIGKILL and SIGTERM\n"
			  "  wallprof killsnoop -xp 4121  what process 4121 fails to send\n");
