/*
 * What triage measures. Loads are in CPUs: time divided by the window, so 1.0 is one CPU or one
 * thread throughout. Rates are a second. Text is raw.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"
#include "host/cpu_times.h"

struct core_figures {
	unsigned int cpu;
	double share[CPU_USE_COUNT]; /* they sum to 1 */
};

struct process_figures {
	pid_t pid;
	const char *comm;
	double user, system;
	double queued;
	double stuck;  /* threads in uninterruptible sleep, on average */
	double locked; /* threads waiting for a mutex, on average */
	double fault_rate;
	/* Descendants that began and ended within the window. */
	double short_lived;
	double short_lived_rate;      /* 0 without BPF, like what follows */
	const char *short_lived_comm; /* of one of them, or NULL */
	double syscall_rate, thread_rate, signal_rate;
};

struct thread_figures {
	pid_t pid, tid;
	const char *comm;
	double running, queued;
	unsigned int cpu; /* its latest */
};

/* The threads that may run on only some of the CPUs, and that queued most for them. */
struct confinement {
	const char *cpus; /* such as "0-1,4" */
	unsigned int cpu_count, threads;
	double running, queued;
	pid_t pid; /* of the one that queued most */
	const char *comm;
};

struct throttled_cgroup {
	const char *path;
	double quota;
	double throttled; /* summed over CPUs */
	double periods;   /* the share of periods that used up the quota */
};

struct named_rate {
	const char *name;
	double rate;
	double load; /* of an interrupt; 0 without BPF */
};

struct hot_stack {
	const char *comm;
	pid_t pid;
	const char **frames; /* root first */
	size_t depth;
	double share; /* of all samples */
};

/* What could not be measured, or not wholly: why, and the cure. */
struct gap {
	const char *text;
	bool partial; /* its figures are there, but leave something out */
};

/* Zero-initialise it. Each list has its largest first. */
struct figures {
	uint64_t window_ns;
	/*
	 * NULL for the whole machine. Otherwise the cgroup or PID namespace, in words, that all but
	 * the load average, the cores and the interrupts are confined to.
	 */
	const char *scope;
	const char *cgroup;     /* as --cgroup gave it, or NULL */
	const char *containers; /* likewise for --container */
	double load_average[3];
	VEC(struct core_figures) cores;
	VEC(struct named_rate) interrupts;

	VEC(struct process_figures) processes;
	struct process_figures total; /* the sums of all processes' */
	struct thread_figures hottest;
	struct confinement confined;
	VEC(struct throttled_cgroup) cgroups;

	uint64_t mean_latency_ns;
	bool traced; /* whether BPF gave the following, and the rates above */
	uint64_t p50_latency_ns, p99_latency_ns; /* upper bounds */
	double traced_queued; /* unlike /proc, it knows of threads that have exited since */
	unsigned int longest_queue;
	VEC(struct named_rate) syscalls;
	VEC(struct hot_stack) stacks;

	VEC(struct gap) missing;
	struct map positions; /* of the processes, plus 1, by pid; until figures_finish() */
	struct arena arena;
};

/* Finds the process's row, or adds one. */
struct process_figures *figures_process(struct figures *figures, pid_t pid, const char *comm);
/* Sums the total and sorts the lists, once all else is in. */
void figures_finish(struct figures *figures);
void figures_deinit(struct figures *figures);

/* With its short-lived descendants. */
static inline double process_load(const struct process_figures *process)
{
	return process->user + process->system + process->short_lived;
}

static inline double core_busy(const struct core_figures *core)
{
	return 1 - core->share[CPU_IDLE] - core->share[CPU_IOWAIT];
}
