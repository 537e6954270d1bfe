#include "command/describe.h"

enum {
	HELP_INDENT = 32,
	HELP_WIDTH = 100,
};

/* What to complete, by the start of the value's name. bash.in knows the words in capitals. */
static const struct completion {
	const char *value;
	enum target_mode target;
	const char *bash, *zsh;
} completions[] = {
	{ "PATH", TARGET_CGROUP, "CGROUP", "_path_files -/ -W /sys/fs/cgroup -P /" },
	{ "NAME", TARGET_COMM, "COMM", "_process_names -a" },
	{ "PID", 0, "PID", "_sequence _pids" },
	{ "FILE", 0, "FILE", "_files" },
	{ "PATH", 0, "FILE", "_files" },
	{ "DIR", 0, "FILE", "_files" },
	{ "", 0, "ANY", " " },
};

static const struct completion *completion_of(const struct command_option *option)
{
	const struct completion *row = completions;

	while (strncmp(option->value, row->value, strlen(row->value)) != 0 ||
	       (row->target && row->target != option->target))
		row++;
	return row;
}

static bool is_flag(const struct command_option *option)
{
	return option->name && *option->name && !option->refused;
}

/* "-p, --pid PID". The caller frees this and the next two. */
static char *term_of(const struct command_option *option)
{
	const char letter[] = { '-', option->letter, ',', ' ', '\0' };

	if (option_is_argument(option))
		return xstrdup(option->value);
	return xasprintf("%s--%s%s%s", option->letter ? letter : "", option->name,
			 option->value ? " " : "", option->value ?: "");
}

static char *meaning_of(const struct command_option *option)
{
	_cleanup_free_ char *choices = option->choices ? option_choices(option, ", ") : NULL;
	_cleanup_free_ char *usual =
		option->by_default ? xasprintf(" (%s)", option->by_default) : NULL;

	return xasprintf("%s%s%s%s", option->help, choices ? ": " : "", choices ?: "", usual ?: "");
}

static char *usage_of(const struct command *command, const struct command_line *line)
{
	char *usage =
		xasprintf("usage: wallprof %s %s", command->name, command->usage ?: "[OPTION]...");

	vec_for_each(option, &line->options) {
		if (command->usage || !option_is_argument(option))
			continue;

		_cleanup_free_ char *before = usage;

		usage = xasprintf(option->required ? "%s %s" : "%s [%s]", before, option->value);
	}
	return usage;
}

/* Calls `print` for the arguments, then for the options. A heading has no term. */
static void print_rows(const struct command_line *line,
		       void (*print)(const char *term, const char *meaning))
{
	for (int arguments = true; arguments >= false; arguments--) {
		vec_for_each(option, &line->options) {
			if (option->refused || option_is_argument(option) != arguments)
				continue;

			_cleanup_free_ char *term =
				option->name || arguments ? term_of(option) : NULL;
			_cleanup_free_ char *meaning = meaning_of(option);

			print(term, meaning);
		}
	}
}

static void print_help_row(const char *term, const char *meaning)
{
	if (!term) {
		printf("\n%s:\n", meaning);
		return;
	}

	int column = printf(strncmp(term, "--", 2) == 0 ? "      %s " : "  %s ", term);

	for (const char *word = meaning; *word; word += strspn(word, " ")) {
		int length = (int)strcspn(word, " ");

		if (column + length >= HELP_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "",
				 length, word);
		word += length;
	}
	putchar('\n');
}

void describe_as_help(const struct command *command, const struct command_line *line)
{
	_cleanup_free_ char *usage = usage_of(command, line);

	printf("%s\n\n%s", usage, command->about);
	print_rows(line, print_help_row);
	if (command->examples)
		printf("\nexamples:\n%s", command->examples);
}

/* Prints `markup`, then `text` as roff, ending in a newline. */
static void print_roff(const char *markup, const char *text)
{
	static const char *const escapes[UINT8_MAX + 1] = {
		['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['.'] = "\\&.",
	};

	fputs(markup, stdout);
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		if (escapes[*at])
			fputs(escapes[*at], stdout);
		else if (*at != '\n' || at[1])
			putchar(*at);
	}
	putchar('\n');
}

static void print_man_row(const char *term, const char *meaning)
{
	if (term)
		print_roff(".TP\n.B ", term);
	print_roff(term ? "" : ".PP\n.I ", meaning);
}

void describe_for_man(const struct command *command, const struct command_line *line)
{
	_cleanup_free_ char *usage = usage_of(command, line);

	print_roff(".SS wallprof ", command->name);
	print_roff(".EX\n", usage);
	print_roff(".EE\n.PP\n", command->about);
	print_rows(line, print_man_row);
	if (command->examples) {
		print_roff(".PP\n.I examples\n.EX\n", command->examples);
		puts(".EE");
	}
}

void describe_for_bash(const struct command *command, const struct command_line *line)
{
	printf("\tcommands+=(%s)\n\t[[ $1 != %s ]] || options+=(", command->name, command->name);
	vec_for_each(option, &line->options) {
		if (!is_flag(option))
			continue;

		_cleanup_free_ char *choices = option->choices ? option_choices(option, " ") : NULL;
		const char *values = choices ?: option->value ? completion_of(option)->bash : "";

		if (option->letter)
			printf(" [-%c]='%s'", option->letter, values);
		printf(" [--%s]='%s'", option->name, values);
	}
	puts(" )");
}

/* For the inside of single quotes, in a spec of _arguments or _describe. */
static void print_zsh_text(const char *text)
{
	for (; *text; text++)
		printf("%s%c", *text == '\'' ? "'\\'" : strchr("[]\\:", *text) ? "\\" : "", *text);
}

static void print_zsh_option(const struct command_option *option)
{
	_cleanup_free_ char *meaning = meaning_of(option);
	_cleanup_free_ char *choices = option->choices ? option_choices(option, " ") : NULL;

	if (option->letter)
		printf(option->value ? "\t'*'{-%c+,--%s=}'[" : "\t'*'{-%c,--%s}'[", option->letter,
		       option->name);
	else
		printf("\t'*--%s%s[", option->name, option->value ? "=" : "");
	print_zsh_text(meaning);
	putchar(']');
	if (option->value) {
		putchar(':');
		print_zsh_text(option->value);
		printf(choices ? ":(%s)" : ":%s", choices ?: completion_of(option)->zsh);
	}
	puts("'");
}

void describe_for_zsh(const struct command *command, const struct command_line *line)
{
	printf("subcommands+=('%s:", command->name);
	print_zsh_text(command->summary);
	printf("')\n[[ $command != %s ]] || options=(\n", command->name);
	vec_for_each(option, &line->options)
		if (is_flag(option))
			print_zsh_option(option);
	puts(")");
}
