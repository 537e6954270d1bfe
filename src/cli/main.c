/* Finds the command and runs it. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/version.h"
#include "command/describe.h"
#include "render/message.h"

/* The exit status of a usage error; other failures give EXIT_FAILURE. */
enum {
	EXIT_USAGE = 2
};

DECLARE_REGISTRY(commands, struct command);

static const struct command *find_command(const char *name)
{
	registry_for_each(command, commands)
		if (strcmp((*command)->name, name) == 0)
			return *command;
	return NULL;
}

static void list_commands(const char *title, bool bcc)
{
	registry_for_each(command, commands) {
		if ((*command)->bcc != bcc)
			continue;
		printf("%s  %-15s %s\n", title, (*command)->name, (*command)->summary);
		title = "";
	}
}

static void print_help(void)
{
	puts("wallprof shows where a live program's wall-clock time goes, and who is to blame.\n"
	     "\n"
	     "usage: wallprof TARGET [-d SECONDS] [-o FILE]   record, then print the report\n"
	     "       wallprof COMMAND ...                     see `wallprof COMMAND --help`\n"
	     "\n"
	     "TARGET is -p PID[,PID], -t TID, --comm NAME, --cgroup PATH, --container NAME, -a,\n"
	     "or -- COMMAND...\n"
	     "`wallprof run --help` has the other options.");
	list_commands("\ncommands:\n", false);
	list_commands("\nBCC's tools, with BCC's flags:\n", true);
	puts("\nexamples:\n"
	     "  sudo wallprof -p 4121 -d 10\n"
	     "  sudo wallprof record --comm postgres -d 30 -o slow.wallprof\n"
	     "  wallprof report slow.wallprof --format folded");
}

static struct error *run(const struct command *command, int argc, char **argv,
			 describe_fn *describe, int *status)
{
	_cleanup_(command_line_deinit) struct command_line line = { .name = command->name,
								    .argc = argc,
								    .argv = argv };
	struct error *error = command->run(&line);

	*status = line.status;
	if (!line.wants_help)
		return error;
	error_destroy(error);
	describe(command, &line);
	return NULL;
}

/* For packaging/generate. */
static struct error *describe_commands(const char *reader, int *status)
{
	describe_fn *describe = !strcmp(reader, "man")    ? describe_for_man
				: !strcmp(reader, "bash") ? describe_for_bash
				: !strcmp(reader, "zsh")  ? describe_for_zsh
							  : NULL;

	if (!describe)
		return error_usage("--describe needs man, bash or zsh");
	registry_for_each(command, commands)
		TRY(run(*command, 2, (char *[]){ "wallprof", "--help", NULL }, describe, status));
	return NULL;
}

static struct error *dispatch(int argc, char **argv, int *status)
{
	const struct command *command = find_command(basename(argv[0]));

	if (command && command->bcc)
		return run(command, argc, argv, describe_as_help, status);
	if (argc < 2)
		return error_hint(error_usage("no target or command given"),
				  "try `sudo wallprof -p PID -d 10`, or see `wallprof --help`");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help();
		return NULL;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("wallprof " WALLPROF_VERSION);
		return NULL;
	}
	if (!strcmp(argv[1], "--describe"))
		return describe_commands(argv[2] ?: "", status);

	bool named = argv[1][0] != '-';

	command = find_command(named ? argv[1] : "run");
	if (!command)
		return error_hint(error_usage("unknown command '%s'", argv[1]),
				  "see `wallprof --help`; to profile a program, put -- before it");
	return run(command, argc - named, argv + named, describe_as_help, status);
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	/* Failed writes become errors. Unlike SIG_IGN, a handler is not inherited over exec. */
	signal(SIGPIPE, do_nothing);
	signal(SIGXFSZ, do_nothing);

	_cleanup_error_ struct error *error = dispatch(argc, argv, &status);

	errno = 0;
	if (!error && (fflush(stdout) || ferror(stdout)))
		error = error_from_errno("cannot write to standard output");
	if (!error)
		return status;
	message_error(error);
	return error->usage ? EXIT_USAGE : EXIT_FAILURE;
}
