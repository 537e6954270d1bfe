/* What is made of a command's table, besides its parser. Each prints to standard output. */
#pragma once

#include "command/command.h"

/* `line` has the rows that the command added. Their places for values are gone by now. */
typedef void describe_fn(const struct command *command, const struct command_line *line);

describe_fn describe_as_help;
/* The command's part of the templates in packaging/. */
describe_fn describe_for_man, describe_for_bash, describe_for_zsh;
