#pragma once

#include "base/error.h"

/*
 * A name under which ncurses finds $TERM, if that can move its cursor. The caller frees it. It may
 * set $TERMINFO, so call it before any thread starts.
 */
struct error *terminfo_find_type(char **out);
/* What gives the open terminal its own screen, cursor and keys back, without ncurses. */
void terminfo_reset_sequence(char *out, size_t size);
