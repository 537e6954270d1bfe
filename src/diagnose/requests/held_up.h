/* The firmest evidence against a wait: a request lost time to it. */
#pragma once

#include "diagnose/view.h"

/* By event id, for all requests, also those between the target's own parts. The caller frees it. */
bool *waits_that_hold_requests(const struct view *view);
