#pragma once

#include "top/common/history.h"
#include "top/common/options.h"

/* Shows the history on the terminal, until the user quits or the history is closed. */
struct error *screen_run(const struct top_options *options, struct history *history,
			 const char *terminal_type);
