/* Gives each event its kind, operation and resource. */
#pragma once

#include "model/view.h"

struct nature {
	enum wait_kind kind;
	enum wait_operation operation;
	const char *label; /* stands for the resource */
};

void classify_events(struct view *view);
/* The rule of a preset that gives the event a kind, if its system call leaves that open; or NULL.
 */
const struct preset_rule *kind_rule(const struct view *view, const struct capture_event *event);
