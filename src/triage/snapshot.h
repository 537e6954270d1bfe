/* The processes and threads that /proc shows, at one instant. It needs no rights. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "bpf/target_filter.h"
#include "triage/figures.h"

/* A process, or a thread. Times count from its start. */
struct snapshot_task {
	pid_t pid, tid, parent;
	uint64_t start_ticks; /* tells it from another that has taken its id */
	uint64_t user_ns, system_ns, children_ns, faults;
	uint64_t running_ns, queued_ns, runs; /* of a thread */
	unsigned int cpu;
	char state;
	bool kernel_thread;
	char comm[COMM_SIZE];
};

struct snapshot_tasks {
	VEC(struct snapshot_task) all;
	struct map index; /* by tid; the position plus 1 */
};

/* Zero-initialise it. */
struct snapshot {
	uint64_t time_ns, boot_ticks;
	struct snapshot_tasks processes, threads;
};

/* Of every process but our own, or of those in the cgroup at `directory` and below it. */
void snapshot_take(struct snapshot *snapshot, const char *directory);
void snapshot_deinit(struct snapshot *snapshot);

/* Reads a line of /proc/PID/stat, which is changed. */
bool snapshot_parse_stat(char *text, struct snapshot_task *task);

/* Counts each thread that is stuck or waits for a mutex now as 1 in its process's figures. */
void snapshot_count_waiters(const struct snapshot *snapshot, struct figures *figures);
/* Adds the loads between two snapshots. */
void snapshot_compare(const struct snapshot *before, const struct snapshot *after,
		      struct figures *figures);
