/* The processes and threads that /proc shows, at one instant. It needs no rights. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "host/proc.h"
#include "trace/target.h"
#include "triage/figures.h"

struct snapshot_tasks {
	VEC(struct proc_task) all;
	struct map index; /* by tid; the position plus 1 */
};

/* Zero-initialise it. */
struct snapshot {
	uint64_t time_ns, boot_ticks;
	struct snapshot_tasks processes, threads;
};

/* Of the target's processes but our own. `directory` is that of --cgroup, or NULL. */
void snapshot_take(struct snapshot *snapshot, const struct target *target, const char *directory);
void snapshot_deinit(struct snapshot *snapshot);

/* Counts each thread that is stuck or waits for a mutex now as 1 in its process's figures. */
void snapshot_count_waiters(const struct snapshot *snapshot, struct figures *figures);
/* Adds the loads between two snapshots. */
void snapshot_compare(const struct snapshot *before, const struct snapshot *after,
		      struct figures *figures);
