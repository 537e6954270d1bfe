/* The processes and threads that /proc shows, at one instant. It needs no rights. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "bpf/target_filter.h"
#include "triage/figures.h"

/* A process, or a thread. Times count from its start. */
struct census_task {
	pid_t pid, tid, parent;
	uint64_t start_ticks; /* tells it from another that has taken its id */
	uint64_t user_ns, system_ns, children_ns, faults;
	uint64_t running_ns, queued_ns, runs; /* of a thread */
	unsigned int cpu;
	char state;
	bool kernel_thread;
	char comm[COMM_SIZE];
};

struct census_tasks {
	VEC(struct census_task) all;
	struct map index; /* by tid; the position plus 1 */
};

/* Zero-initialise it. */
struct census {
	uint64_t time_ns, boot_ticks;
	struct census_tasks processes, threads;
};

/* Of every process but our own, or of those in the cgroup at `directory` and below it. */
void census_take(struct census *census, const char *directory);
void census_deinit(struct census *census);

/* Reads a line of /proc/PID/stat, which is changed. */
bool census_parse_stat(char *text, struct census_task *task);

/* Counts each thread that is stuck or waits for a mutex now as 1 in its process's figures. */
void census_count_waiters(const struct census *census, struct figures *figures);
/* Adds the loads between two censuses. */
void census_compare(const struct census *before, const struct census *after,
		    struct figures *figures);
