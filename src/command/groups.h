/* Rows that the agent shares with the commands that record. */
#pragma once

#include "command/options.h"
#include "record/recorder.h"

/* -p, -t, -a, --comm, --cgroup, --container and --no-children. */
void options_add_target(struct command_line *line, struct target *target);

/* As one would type them. */
struct recorder_defaults {
	const char *threshold, *max_rate, *frequency, *ring_size;
};

void options_add_recorder(struct command_line *line, struct recorder_options *recorder,
			  struct recorder_defaults defaults);
