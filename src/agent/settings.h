/* The agent's settings. Each is both a flag, --NAME VALUE, and a line of its file, NAME = VALUE. */
#pragma once

#include "agent/common/options.h"
#include "command/options.h"

/* Zero-initialise it. */
struct agent_settings {
	struct agent_options options;
	struct arena text; /* of the file */
};

/* Flags win over the file, and both over the defaults. */
struct error *agent_settings_parse(struct agent_settings *settings, struct command_line *line);
void agent_settings_deinit(struct agent_settings *settings);
