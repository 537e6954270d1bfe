/* The CPU quotas over a snapshot's processes, on either version of the cgroup hierarchy. */
#pragma once

#include "host/cgroup.h"
#include "triage/snapshot.h"

struct quota {
	const char *directory, *name;
	double cpus;
	struct cgroup_throttling start;
};

/* Zero-initialise it. */
struct quotas {
	VEC(struct quota) all;
	struct arena arena;
};

/* Finds the quotas of the processes' cgroups and of those above them, and reads their counters. */
void quotas_begin(struct quotas *quotas, const struct snapshot *snapshot);
/* Adds those that have throttled since. Needs the figures' window. */
void quotas_end(const struct quotas *quotas, struct figures *figures);
void quotas_deinit(struct quotas *quotas);
