/* An event loop runs one task at a time, so those that are ready wait for all that its thread does.
 */
#pragma once

#include "diagnose/view.h"

/*
 * By group, of which `of_event` gives each event's: the time of ready tasks that its events caused,
 * less the time that its own tasks were ready. The caller frees it.
 */
double *loop_queue_charges_ns(const struct view *view, const uint32_t *of_event,
			      uint32_t group_count);
