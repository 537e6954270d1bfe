/* Tells idle waits from harmful ones. docs/report.md lists the rules. */
#pragma once

#include "model/view.h"

/* Sets `reason` and `idle` of every event. */
void idle_judge(struct view *view);
/* The rule of a preset that calls the event idle or busy, or NULL. */
const struct preset_rule *idle_rule(const struct view *view, uint32_t event);
