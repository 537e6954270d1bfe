/* Decides which events are one problem. */
#pragma once

#include "diagnose/view.h"

/*
 * `group_of`, by event id, is not 0 for the events to group. Replaces each such entry with the
 * number of its group, from 1 upwards, and returns how many there are.
 */
uint32_t group_events(const struct view *view, uint32_t *group_of);
