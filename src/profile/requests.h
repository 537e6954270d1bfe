/* The time that requests waited for, by stack: what `--kind request` shows. */
#pragma once

#include "profile/profile.h"

/*
 * Adds each cause under its own stack, weighed by the requests that it held up, so the total is
 * the sum of their latencies. Time behind other requests ends in "[queued]".
 */
void request_profile_fill(struct profile *profile, const struct view *view);
