/* The time that requests waited for, by stack: what `--kind request` shows. */
#pragma once

#include "diagnose/requests/traffic.h"
#include "profile/samples.h"

/*
 * Adds each cause under its own stack, weighed by the requests that it held up, so the total is
 * the sum of their latencies. Time behind other requests ends in "[queued]".
 */
void request_profile_fill(struct profile *profile, const struct view *view);
/* The same for these requests only. */
void request_profile_fill_with(struct profile *profile, const struct traffic *traffic,
			       struct id_list requests);
