/* The agent's settings. Each is both a flag, --NAME VALUE, and a line of its file, NAME = VALUE. */
#pragma once

#include "agent/options.h"

/* Zero-initialise it. */
struct agent_settings {
	struct agent_options options;
	struct arena text; /* of the file */
	bool help;
};

/* Flags win over the file, and both over the defaults. */
struct error *agent_settings_parse(struct agent_settings *settings, int argc, char **argv);
/* The lines for --help. */
void agent_settings_describe(FILE *out);
void agent_settings_deinit(struct agent_settings *settings);
