/* The target and the options of a recording, shared by the commands that make one. */
#pragma once

#include "base/command.h"
#include "record/session.h"

/* Zero-initialise all but the name. */
struct record_options {
	const char *command_name;
	struct target target;
	struct session_options session;
	bool help;
};

/* A command's own long options, whose values must lie from 0x200 up. */
struct extra_options {
	const struct option *table; /* ends in a zero entry */
	struct error *(*parse)(void *context, int option, const char *value);
	void *context;
};

/* Lines for --help. */
extern const char target_help[], record_options_help[];

/* Reads a whole command line. Unless it asks for help, it must name one target. `extra` may be
 * NULL. */
struct error *record_options_parse(struct record_options *options, int argc, char **argv,
				   const struct extra_options *extra);
void record_options_deinit(struct record_options *options);

/* session_record(), with the starting message and a progress line on standard error. */
struct error *record_with_progress(struct session *session, const struct record_options *options,
				   struct capture **loaded);
/* Passes on the result of reporting. After a failure the capture is in a file that it names. */
struct error *record_keep_on_failure(const struct session *session, const struct capture *capture,
				     struct error *error);
/* Waits for the command if there is one, saying so, and returns the exit status. */
int record_exit_status(struct session *session);
