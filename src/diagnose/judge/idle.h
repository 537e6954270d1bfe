/* Tells idle waits from harmful ones. docs/reference/report.md lists the rules. */
#pragma once

#include "diagnose/view.h"

/* Sets `reason` and `idle` of every event. */
void idle_judge(struct view *view);
