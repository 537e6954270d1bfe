/* execsnoop: a line for each program that starts. */
#include <pwd.h>
#include <regex.h>
#include <sys/syscall.h>

#include "bcc/exec_arguments.h"
#include "bcc/table.h"
#include "bpf/bcc/execs.h"
#include "bpf/bcc/execs.skel.h"
#include "render/json/json.h"

struct pattern {
	regex_t compiled;
	bool given;
};

struct execsnoop {
	struct tool tool;
	struct table table;
	struct pattern name, line;
	uint64_t uid, parent_pid, max_arguments;
	bool one_user, failures, quoted;
	bool show_clock, show_elapsed, show_uid, show_cpu, show_parent;
};

static void pattern_deinit(struct pattern *pattern)
{
	if (pattern->given)
		regfree(&pattern->compiled);
	pattern->given = false;
}

static struct error *parse_pattern(void *into, const char *flag, const char *text)
{
	struct pattern *pattern = into;
	char reason[128];

	pattern_deinit(pattern);

	int code = regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB);

	pattern->given = code == 0;
	if (pattern->given)
		return NULL;
	regerror(code, &pattern->compiled, reason, sizeof(reason));
	return error_hint(error_usage("%s: bad pattern '%s': %s", flag, text, reason),
			  "give an extended regular expression, as for `grep -E`");
}

static bool matches(const struct pattern *pattern, const char *text)
{
	return !pattern->given || regexec(&pattern->compiled, text, 0, NULL, 0) == 0;
}

static struct error *parse_user(void *into, const char *flag, const char *text)
{
	if (!text[strspn(text, "0123456789")])
		return parse_number(flag, text, 0, UINT32_MAX, into);

	const struct passwd *user = getpwnam(text);

	if (!user)
		return error_hint(error_usage("%s: no such user: %s", flag, text),
				  "give a name that `id` knows, or a number");
	*(uint64_t *)into = user->pw_uid;
	return NULL;
}

static json_t *words_array(const struct exec_arguments *arguments)
{
	json_t *words = json_array();

	vec_for_each(word, &arguments->words)
		json_array_append_new(words, json_text(*word));
	return words;
}

static void print_exec(struct tool *tool, const void *record, size_t size)
{
	const struct execsnoop *self = (const struct execsnoop *)tool;
	const struct exec_event *event = record;
	_cleanup_(exec_arguments_deinit) struct exec_arguments arguments;

	exec_arguments_init(&arguments, event, size, self->max_arguments);

	_cleanup_free_ char *line = exec_arguments_join(&arguments, self->quoted);
	uint64_t unix_ns = unix_time_ns(event->task.time_ns);
	double seconds = (double)tool_since_start_ns(tool, event->task.time_ns) / NS_PER_S;

	if ((self->one_user && event->uid != self->uid) ||
	    (self->parent_pid && event->parent_pid != self->parent_pid) ||
	    !matches(&self->name, event->task.comm) || !matches(&self->line, line))
		return;
	TABLE_ROW(&self->table, NUMBER_CELL(unix_ns), TEXT_CELL(clock_text(unix_ns).text),
		  TEXT_CELL(short_printf("%.3f", seconds).text), NUMBER_CELL(event->uid),
		  TEXT_CELL(event->task.comm), NUMBER_CELL(event->task.pid),
		  TEXT_CELL(event->parent_pid ? event->parent_comm : "[outside]"),
		  NUMBER_CELL(event->parent_pid), NUMBER_CELL(event->cpu),
		  NUMBER_CELL(event->result), TEXT_CELL(line),
		  JSON_CELL(tool->json ? words_array(&arguments) : NULL),
		  TEXT_CELL(arguments.argv0), JSON_CELL(json_boolean(arguments.cut)));
}

static struct error *run(struct tool *tool)
{
	struct execsnoop *self = (struct execsnoop *)tool;
	/* BCC leaves no blank after its first three columns, so they are one narrower here. */
	const struct column columns[] = {
		{ .key = "time_unix_ns" },
		{ "TIME", -8, NULL, !self->show_clock },
		{ "TIME(s)", -7, NULL, !self->show_elapsed },
		{ "UID", -5, "uid", !self->show_uid },
		{ "COMM", -16, .key = "comm" },
		{ "PID", -7, .key = "pid" },
		{ "PCOMM", -16, "parent_comm", !self->show_parent },
		{ "PPID", -7, .key = "ppid" },
		{ "CPU", -4, "cpu", !self->show_cpu },
		{ "RET", 3, .key = "result" },
		{ .title = "ARGS" },
		{ .key = "args" },
		{ .key = "argv0" },
		{ .key = "cut" },
		{},
	};
	struct execs_bpf *bpf;

	COLLECTOR_OPEN(&tool->collector, execs_bpf, bpf, &tool->target);
	bpf->rodata->calls = (struct exec_calls){ SYS_execve, SYS_execveat };
	bpf_program__set_autoload(bpf->progs.on_return, self->failures);
	TRY(collector_start(&tool->collector));
	tool_announce(tool, NULL);
	self->table = table_of_events(tool, columns);
	return tool_trace(tool);
}

static struct error *execsnoop_main(struct command_line *line)
{
	struct execsnoop self = {
		.tool.run = run,
		.tool.event = print_exec,
	};
	const struct command_option options[] = {
		{ OPTION('T', "time", NULL, "add the time of day"), .flag = &self.show_clock },
		{ OPTION('t', "timestamp", NULL, "add the seconds since the start"),
		  .flag = &self.show_elapsed },
		{ OPTION('x', "fails", NULL, "also show execs that fail"), .flag = &self.failures },
		{ OPTION('u', "uid", "USER", "show only this user's"), .flag = &self.one_user,
		  .parse = parse_user, .into = &self.uid },
		{ OPTION('q', "quote", NULL, "put each argument in quotes"), .flag = &self.quoted },
		{ OPTION('n', "name", "REGEX", "show only those whose COMM matches"),
		  .parse = parse_pattern, .into = &self.name },
		{ OPTION('l', "line", "REGEX", "show only those whose ARGS match"),
		  .parse = parse_pattern, .into = &self.line },
		{ OPTION('U', "print-uid", NULL, "add the user's id"), .flag = &self.show_uid },
		{ OPTION('C', "print-cpu", NULL, "add the CPU"), .flag = &self.show_cpu },
		{ OPTION('M', "print-pcomm", NULL, "add the parent's name"),
		  .flag = &self.show_parent },
		{ OPTION('P', "ppid", "PID", "show only the children of this process"),
		  .number = &self.parent_pid, .min = 1 },
		{ OPTION(0, "max-args", "N", "show N arguments at most (default: all)"),
		  .number = &self.max_arguments, .min = 1 },
		{ OPTION_MAP_FILTER("cgroupmap") },
		{ OPTION_MAP_FILTER("mntnsmap") },
		{},
	};
	struct error *error = tool_main(&self.tool, options, line);

	pattern_deinit(&self.name);
	pattern_deinit(&self.line);
	return error;
}
REGISTER_TOOL(execsnoop, "each program that is started",
	      .about = "Prints each program that is started, with its arguments.\n",
	      .examples = "  wallprof execsnoop -x       failed attempts too\n"
			  "  wallprof execsnoop -TU      with the time and the user\n"
			  "  wallprof execsnoop -n curl  only programs named like curl\n");
