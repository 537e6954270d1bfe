/*
 * `wallprof top`. The calling thread only records, so a slow or stopped terminal loses no events:
 *
 *	top.c --> common/history.c --> table/ --> screen/   on ncurses
 *	                                     \--> plain.c   one table after another
 */
#pragma once

#include "top/common/options.h"

/* Runs until the user quits, the time is up, or SIGINT, SIGTERM or SIGHUP comes. */
struct error *top_run(const struct top_options *options);
