/* A command line as a table, which also gives --help, the man page and the completions. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "trace/target.h"

/*
 * One option; or a positional argument if it has only a value; or else a heading. Set one of the
 * places for the value; with none, the option is accepted and has no effect.
 */
struct command_option {
	char letter;
	const char *name;  /* without its dashes; "" is the -- before a command */
	const char *value; /* the value's name in the help; NULL if it takes none */
	const char *help;
	const char *by_default; /* as one would type it; the help shows it */

	bool *flag;        /* may go with another place, to say that the option was given */
	uint64_t *number;  /* whole; a max of 0 is INT32_MAX */
	uint64_t *bytes;   /* a size */
	uint64_t *ns;      /* without a max, more than 0 unless `may_be_zero` */
	uint64_t min, max; /* of those three */
	uint64_t unit_ns;  /* of a bare number; 0 refuses one */
	const char **text;
	text_list *texts;        /* one for each use */
	enum target_mode target; /* adds to the command line's target */
	char ***rest;            /* the value and all that follows it, NULL-terminated */
	/* Called for each use. `flag` is the option as it is named in errors. */
	struct error *(*parse)(void *into, const char *flag, const char *text);
	void *into;

	/*
	 * Names the values in turn, then gives NULL. Unless `parse` or `texts` takes the value, it
	 * must be one of them: its index goes to `choice`, or its name to `text`.
	 */
	const char *(*choices)(unsigned int index);
	unsigned int *choice;
	const char *hint; /* more to say after a wrong choice, or a second use with `once` */

	bool may_be_zero;
	bool more_ids;      /* numbers that follow are values too, as from $(pgrep NAME) */
	bool once;          /* a second use is an error */
	bool refused;       /* `help` is the reason */
	bool required;      /* of a positional argument */
	unsigned int clash; /* options that share a bit exclude each other */
};

/* What a row starts with: { OPTION('T', "top", "N", "..."), .number = &top }. */
#define OPTION(letter_, name_, value_, help_) \
	.letter = (letter_), .name = (name_), .value = (value_), .help = (help_)
#define ARGUMENT(value_, help_) .value = (value_), .help = (help_)
#define HEADING(help_) .help = (help_)

struct given_option {
	const struct command_option *option;
	const char *text; /* NULL if it takes none */
};

/* Zero-initialise all but the first three. */
struct command_line {
	const char *name; /* of the command */
	int argc;
	char **argv;

	struct target *target;  /* for the rows that add to one */
	const char *stray_hint; /* the cure for an argument too many; optional */
	VEC(struct command_option) options;
	VEC(struct given_option) given;
	bool wants_help;
	int status; /* the exit status, if the command gives no error */
};

void command_line_deinit(struct command_line *line);

/* Appends a copy of `rows`, which end with {}. */
void options_add(struct command_line *line, const struct command_option *rows);
/*
 * Appends `rows`, which may be NULL, and reads the command line. --help sets line->wants_help, and
 * ends the command with an error that is not to be shown.
 */
struct error *options_parse(struct command_line *line, const struct command_option *rows);
/* Puts one value in its place. `flag` names the option in errors. */
struct error *option_store(struct command_line *line, const struct command_option *option,
			   const char *flag, const char *text);
/* Stores each row's `by_default`, for a command whose defaults are all values. */
struct error *options_store_defaults(struct command_line *line);

static inline bool option_is_argument(const struct command_option *option)
{
	return !option->name && option->value;
}

/* The option's choices, joined. The caller frees it. */
char *option_choices(const struct command_option *option, const char *separator);
/* For `choices`: 0 is text, and 1 is JSON. */
const char *text_or_json(unsigned int index);
