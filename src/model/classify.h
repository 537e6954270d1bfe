/* Gives each event its kind, operation and resource. */
#pragma once

#include "model/model.h"

void classify_events(struct model *model);
/* The rule of a preset that gives the event a kind, if its system call leaves that open; or NULL.
 */
const struct preset_rule *kind_rule(const struct model *model, const struct capture_event *event);
