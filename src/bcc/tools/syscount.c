/* syscount: system calls, counted and timed. */
#include <errno.h>

#include "bcc/measures.h"
#include "bcc/table.h"
#include "host/syscall_names.h"
#include "record/launch.h"

enum {
	ERRNO_LIMIT = 4096
};

struct syscount {
	struct tool tool;
	struct syscall_settings settings;
	char **command;
	uint64_t parent_pid, top;
	bool milliseconds, by_process, list;
};

static struct error *parse_errno(void *into, const char *flag, const char *text)
{
	struct syscall_settings *settings = into;
	uint64_t number;

	for (int code = 1; code < ERRNO_LIMIT; code++)
		if (strerrorname_np(code) && !strcasecmp(strerrorname_np(code), text)) {
			settings->only_errno = code;
			return NULL;
		}

	struct error *error =
		parse_number(flag, text + (*text == '-'), 1, ERRNO_LIMIT - 1, &number);

	if (error)
		return error_hint(error, "give a number, or a name such as ENOENT");
	settings->only_errno = number;
	return NULL;
}

static struct error *parse_call(void *into, const char *flag, const char *text)
{
	struct syscall_settings *settings = into;

	settings->one_call = true;
	for (settings->only_call = 0; settings->only_call < CALL_NUMBER_LIMIT;
	     settings->only_call++)
		if (strcasecmp(call_name(settings->only_call).text, text) == 0)
			return NULL;
	return error_hint(error_usage("%s: no such system call: %s", flag, text),
			  "`wallprof syscount -l` lists them");
}

static void list_calls(const struct tool *tool)
{
	json_t *names = json_array();
	int listed = 0;

	for (int number = 0; number < CALL_NUMBER_LIMIT; number++) {
		if (!syscall_name(number))
			continue;
		json_array_append_new(names, json_string(syscall_name(number)));
		if (!tool->json)
			printf(++listed % 4 ? "%-25s " : "%s\n", syscall_name(number));
	}
	if (tool->json)
		tool_print_json(json_pack("{sO}", "syscalls", names));
	else if (listed % 4)
		putchar('\n');
	json_decref(names);
}

/* Without -L every time is 0, so this is by count. */
static int compare_largest_first(const void *a, const void *b)
{
	const struct syscall_counters *first = ((const struct tally_sum *)a)->counters;
	const struct syscall_counters *second = ((const struct tally_sum *)b)->counters;

	return COMPARE(second->total_ns, first->total_ns) ?: COMPARE(second->count, first->count);
}

static void report(struct tool *tool, struct tallies *tallies)
{
	const struct syscount *self = (const struct syscount *)tool;
	bool timed = self->settings.timed, by_process = self->by_process;
	double unit_ns = self->milliseconds ? NS_PER_MS : NS_PER_US;
	const struct column columns[] = {
		{ "SYSCALL", -22, by_process ? NULL : "syscall", by_process },
		{ "PID", -6, by_process ? "pid" : NULL, !by_process },
		{ "COMM", -15, by_process ? "comm" : NULL, !by_process },
		{ "COUNT", 8, .key = "count" },
		{ self->milliseconds ? "TIME (ms)" : "TIME (us)", 16, NULL, !timed },
		{ "", 0, timed ? "total_ns" : NULL, true },
		{},
	};

	if (!tool->json)
		printf("[%s]\n", clock_text(clock_ns(CLOCK_REALTIME)).text);
	vec_sort(&tallies->all, compare_largest_first);

	struct table table = table_begin(tool, columns);

	for (size_t i = 0; i < tallies->all.count && i < self->top; i++) {
		const struct tally_sum *tally = &tallies->all.items[i];
		const struct syscall_counters *calls = tally->counters;

		TABLE_ROW(&table, TEXT_CELL(call_name(tally->key.id).text),
			  NUMBER_CELL(tally->key.id), TEXT_CELL(tally->label.comm),
			  NUMBER_CELL(calls->count),
			  TEXT_CELL(short_printf("%.3f", (double)calls->total_ns / unit_ns).text),
			  NUMBER_CELL(calls->total_ns));
	}
	table_end(&table);
	if (!tool->json)
		putchar('\n');
}

static struct error *hold_command(struct syscount *self, struct launch *command)
{
	struct target *target = &self->tool.target;
	sigset_t usual_mask;

	if (target->mode != TARGET_ALL || self->parent_pid)
		return error_hint(error_usage("--exec gives a second target"), "give only one");
	sigprocmask(SIG_BLOCK, NULL, &usual_mask);
	TRY(launch_prepare(command, self->command, &usual_mask));
	target->mode = TARGET_COMMAND;
	target->name = self->command[0];
	vec_push(&target->ids, command->pid);
	return NULL;
}

static struct error *run(struct tool *tool)
{
	struct syscount *self = (struct syscount *)tool;
	struct syscall_settings *settings = &self->settings;
	_cleanup_(launch_deinit) struct launch command = {};

	if (self->list) {
		list_calls(tool);
		return NULL;
	}
	if (self->parent_pid && kill((pid_t)self->parent_pid, 0) && errno == ESRCH)
		return error_hint(error_new("no such process: %d", (pid_t)self->parent_pid),
				  "find its id with `ps -e`");
	if (self->command)
		TRY(hold_command(self, &command));
	settings->grouping = self->by_process ? GROUP_BY_PROCESS : GROUP_BY_CALL;
	TRY(collect_syscalls(&tool->collector, &tool->target, settings, (pid_t)self->parent_pid));
	if (settings->one_call)
		tool_announce(tool, "Tracing %ssyscall '%s'... Ctrl+C to quit.",
			      settings->only_failures ? "failed " : "",
			      call_name(settings->only_call).text);
	else
		tool_announce(tool, "Tracing %ssyscalls, printing top %llu... Ctrl+C to quit.",
			      settings->only_failures ? "failed " : "",
			      (unsigned long long)self->top);
	fflush(stdout);
	if (self->command)
		TRY(launch_release(&command));
	TRY(tool_trace(tool));
	if (self->command && launch_has_ended(&command))
		*tool->status = command.status;
	return NULL;
}

static struct error *syscount_main(struct command_line *line)
{
	struct syscount self = {
		.tool.run = run,
		.tool.report = report,
		.top = 10,
	};
	struct syscall_settings *settings = &self.settings;
	const struct command_option options[] = {
		{ OPTION_PID('p') },
		{ OPTION_TID('t') },
		{ OPTION('c', "ppid", "PID", "trace only the children of this process"),
		  .number = &self.parent_pid, .min = 1 },
		{ OPTION('i', "interval", "SECONDS", "report this often"),
		  .ns = &self.tool.interval_ns, .unit_ns = NS_PER_S },
		{ OPTION('d', "duration", "SECONDS", "end after this long"),
		  .ns = &self.tool.duration_ns, .unit_ns = NS_PER_S },
		{ OPTION('T', "top", "N", "show N rows (default 10)"), .number = &self.top,
		  .min = 1 },
		{ OPTION('x', "failures", NULL, "count only calls that fail"),
		  .flag = &settings->only_failures },
		{ OPTION('e', "errno", "ERROR", "count only calls that fail with this error"),
		  .parse = parse_errno, .into = settings },
		{ OPTION('L', "latency", NULL, "add the time in each, and sort by it"),
		  .flag = &settings->timed },
		{ OPTION('m', "milliseconds", NULL, "show that time in milliseconds"),
		  .flag = &self.milliseconds },
		{ OPTION('P', "process", NULL, "count by process, not by call"),
		  .flag = &self.by_process },
		{ OPTION('l', "list", NULL, "list the known system calls, and exit"),
		  .flag = &self.list },
		{ OPTION(0, "syscall", "NAME", "count only this call"), .parse = parse_call,
		  .into = settings },
		{ OPTION(0, "exec", "COMMAND...", "run and trace a command; it comes last"),
		  .rest = &self.command },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(syscount, "system calls, counted and timed",
	      .about = "Counts system calls as they return, and can time them.\n",
	      .examples = "  wallprof syscount -i 1          the top ten, every second\n"
			  "  wallprof syscount -L -p 185     where process 185 spends its time\n"
			  "  wallprof syscount -P -e ENOENT  who looks for missing files\n"
			  "  wallprof syscount --exec ls /   the calls of one command\n");
