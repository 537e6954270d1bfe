/* Shares the time on a run queue among the programs that had the CPU meanwhile. */
#pragma once

#include "base/buckets.h"
#include "diagnose/finding.h"

/* Gives the finding a branch for each, and the heaviest as its chain and resource. */
void cpu_rivals_find(const struct view *view, struct arena *arena, struct finding *finding,
		     struct id_list waits);
