/* The target and the options of a recording, shared by the commands that make one. */
#pragma once

#include "command/command.h"
#include "record/session.h"

/* Zero-initialise it. */
struct record_options {
	struct target target;
	char **command;
	struct session_options session;
};

/* `default_threshold` is for the help. */
void record_options_add(struct command_line *line, struct record_options *options,
			const char *default_threshold);
/* After parsing: checks that there is a target, and hands it to the session. */
struct error *record_options_finish(struct record_options *options);
void record_options_deinit(struct record_options *options);

/* session_record(), with the starting message and a progress line on standard error. */
struct error *record_with_progress(struct session *session, const struct record_options *options,
				   struct capture **loaded);
/* Passes on the result of reporting. After a failure the capture is in a file that it names. */
struct error *record_keep_on_failure(struct session *session, struct error *error);
/* Waits for the command if there is one, saying so, and returns the exit status. */
int record_exit_status(struct session *session);
