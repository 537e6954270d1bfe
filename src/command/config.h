/* A file of lines KEY = VALUE, whose keys are a command's long options. */
#pragma once

#include "command/options.h"

/* Stores each value as if it were an option, and keeps the text in `arena`. */
struct error *config_read(struct command_line *line, const char *path, struct arena *arena);
