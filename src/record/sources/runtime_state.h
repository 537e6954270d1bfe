/* The recorder's side of the language runtimes, shared by the two files that make it up. */
#pragma once

#include "record/state.h"
#include "record/threads.h"
#include "runtime/runtime.h"

/* The sampling of one process's tasks in this window. */
struct task_sampling {
	uint64_t since_ns; /* 0 before the first look */
	uint64_t looked_ns;
	uint64_t rounds;
	size_t most_tasks;
	uint32_t thread; /* that its events go under */
};

/* A traced process, whether or not a runtime was found in it. */
struct tracee {
	struct runtime_process process;
	const struct runtime *runtime; /* NULL until one is found */
	void *state;
	struct identity identity; /* of one of its threads */
	uint64_t serial;          /* of the program that it was looked for in */
	uint64_t layout_key;      /* under which the BPF side knows it, or 0 */
	uint64_t met_ns, retry_ns;
	uint32_t tries;
	bool published; /* or found no room */
	struct task_sampling sampling;
};

struct task_budget {
	uint64_t due_ns;
	uint64_t grace_ns; /* what is left of the time for first looks */
	uint64_t turn;
};

struct runtime_source {
	struct recorder *recorder;
	struct map tracees;           /* by process_key */
	VEC(struct tracee *) sampled; /* those whose tasks are sampled */
	struct map layout_users;      /* a key of the BPF side's -> how many tracees have it */
	struct task_budget budget;
	struct frame_store frames;
	bool frames_stale; /* their window has ended */
	uint64_t swept_ns, retry_ns;
	struct amount lost;

	/* From the record whose stack was amended last. */
	struct runtime_facts facts;
	uint64_t facts_thread, facts_ns;
};

/* runtime_tasks.c: samples the tasks of the tracees that have some, if the budget allows. */
void tasks_poll(struct runtime_source *source);
/* runtime_tasks.c: writes the tracee's open waits. `gone`: it did not last to the window's end. */
void tasks_end(struct runtime_source *source, struct tracee *tracee, bool gone);
/* runtime_tasks.c: at the start of each window. */
void tasks_reset_budget(struct runtime_source *source);
