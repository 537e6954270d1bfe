/* A tool's command line as a table, which also gives its --help. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "trace/target.h"

/*
 * One option, or one positional argument if it has neither letter nor name. Set one of the places
 * for the value; with none, the option is accepted and has no effect. A table ends with {}.
 */
struct tool_option {
	char letter;
	const char *name;  /* without its dashes */
	const char *value; /* the value's name in the help; NULL if it takes none */
	const char *help;

	bool *flag;       /* may go with another place, to say that the option was given */
	uint64_t *number; /* whole, from `min` to `max`; a max of 0 is INT32_MAX */
	uint64_t min, max;
	uint64_t *ns; /* more than 0 unless `may_be_zero`; a bare number counts `unit_ns` */
	uint64_t unit_ns;
	bool may_be_zero;
	const char **text;
	enum target_mode target; /* a list of ids, or a cgroup, for the tool's target */
	char ***rest;            /* the value and all that follows it, NULL-terminated */
	/* Called for each use. `flag` is the option as it is named in errors. */
	struct error *(*parse)(void *into, const char *flag, const char *text);
	void *into;

	bool refused;       /* `help` is the reason */
	bool required;      /* of a positional argument */
	unsigned int clash; /* options that share a bit exclude each other */
};

/* The four things that every row has: { OPTION('T', "top", "N", "..."), .number = &top }. */
#define OPTION(letter_, name_, value_, help_) \
	.letter = (letter_), .name = (name_), .value = (value_), .help = (help_)
#define ARGUMENT(value_, help_) .value = (value_), .help = (help_)

/* Stops at --help, and then sets *wants_help. */
struct error *options_parse(const char *command, const struct tool_option *options, int argc,
			    char **argv, struct target *target, bool *wants_help);
void options_print_usage(const char *command, const struct tool_option *options);
void options_print_help(const struct tool_option *options);
