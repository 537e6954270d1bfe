/* Guesses which task held a lock. */
#pragma once

#include "base/buckets.h"
#include "diagnose/finding.h"

/* Adds the likely holder of the finding's lock to its chain, if there is one. */
void task_find_holder(const struct view *view, struct finding *finding, struct id_list events);
