/* The flight recorder's folder as one capture, chosen by the time of day. */
#pragma once

#include "cli/common/report_options.h"

/*
 * Merges the captures that touch the range, within the budget of memory, and sets the range in the
 * options' view. Their `since` and `until` may be NULL, and are "03:10[:30]", "2026-03-14
 * 03:10[:30]" (local, or UTC with a final Z), "@UNIXTIME", "5m ago", or a duration from the start
 * of the oldest capture.
 */
struct error *capture_dir_load(const char *folder, struct report_options *options,
			       struct capture **out);
