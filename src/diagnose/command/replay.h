/* Runs a command's graph again with one finding's time taken out. */
#pragma once

#include "diagnose/command/critical_path.h"
#include "diagnose/finding.h"

struct replay_result {
	uint64_t elapsed_ns;
	uint32_t successor; /* 1 + the index of the finding that then leads the path, or 0 */
	bool cpu_bound;     /* the CPUs, and no path, set that time */
};

/* Borrows both. */
struct replay *replay_create(const struct critical_path *path, const struct findings *findings);
void replay_destroy(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_destroy)

/* `finding` is 1 + its index. The time is linear in the capture's events. */
struct replay_result replay_without(struct replay *replay, uint32_t finding);
