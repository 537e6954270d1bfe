/* A command's findings, ranked by their time on its critical path. */
#pragma once

#include "diagnose/finding.h"

/*
 * Does nothing if the view has no critical path. With `whole`, the findings are of all that the
 * view shows, and get one more for each program that ran too briefly for a sample.
 */
void rank_by_critical_path(const struct view *view, struct findings *findings, bool whole);
