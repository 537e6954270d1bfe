/* A command is one file that ends in REGISTER_COMMAND(). cli/probes.c is a short example. */
#pragma once

#include "base/registry.h"
#include "command/options.h"

struct command {
	const char *name;
	const char *summary;  /* one line for `wallprof --help` */
	const char *usage;    /* what follows the name; NULL: made from the options */
	const char *about;    /* lines that end in a newline */
	const char *examples; /* likewise; optional */
	bool bcc;             /* a BCC tool: also runs through a symlink of its name */
	/* Must do nothing before options_parse() has succeeded: it is also run for its --help. */
	struct error *(*run)(struct command_line *line);
};

/* Makes a command of the function NAME_main(). Further fields follow the summary. */
#define REGISTER_COMMAND(NAME, summary_, ...)                                         \
	static const struct command NAME##_command = {                                \
		.name = #NAME, .summary = (summary_), .run = NAME##_main, __VA_ARGS__ \
	};                                                                            \
	REGISTER(commands, NAME##_command)
