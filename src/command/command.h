/* A command is one file that ends in REGISTER(commands, ...). */
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/registry.h"

/* The exit status of a usage error; other failures give EXIT_FAILURE. */
enum {
	EXIT_USAGE = 2
};

struct command {
	const char *name;
	const char *summary; /* one line for `wallprof --help` */
	bool bcc;            /* a BCC tool: also runs through a symlink of its name */
	/* argv[0] is the name. *status starts at 0, and is the exit status if there is no error. */
	struct error *(*run)(int argc, char **argv, int *status);
};

/*
 * The error for a '?' or ':' from getopt_long(), whose option string must start with ':' (or
 * "+:"). `name` is the command's, or NULL for wallprof itself.
 */
struct error *command_bad_option(const char *name, int option, char **argv);
