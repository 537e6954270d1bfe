/* What a language runtime knows of the code that it generates. */
#pragma once

#include "base/registry.h"
#include "unwind/space.h"

enum {
	JIT_MAX_FRAMES = 64
};

struct jit_name {
	const char *function;
	const char *file; /* or NULL */
	uint32_t line;    /* where the function begins */
};

/* A process that runs generated code. Valid during one call. */
struct jit_process {
	const struct file_owner *owner;
	const struct space *space;
	uint64_t since_ns; /* 0 if it began before we looked */
	bool has_perf_map;
	struct jit_frames *frames;
	struct notes *notes;
};

/* One frame in the course of a walk. */
struct jit_query {
	uint64_t address, time_ns;
	const struct registers *registers;
	const struct stack_copy *stack;
	bool is_exact; /* if not, `address` is just before a return address */
};

struct jit_code {
	size_t count;
	const struct frame *frames[JIT_MAX_FRAMES]; /* each but the last was inlined in the next */
	struct rule rule;
	bool has_generated_caller; /* so one in a file would be a stale word of the stack */
};

/* All but `modules` are optional. Code that no source names is sought in the perf map. */
struct jit_source {
	const char *modules;     /* patterns for the files by which a process is known to run it */
	const char *interpreter; /* a pattern for functions that run its programs from a file */
	/* Returns false, and leaves `text` as it is, unless that is one of its names. */
	bool (*parse_name)(char *text, struct arena *arena, struct jit_name *name);

	/* To read names and rules from the process. `open` is tried now and then, until it gives a
	 * state. */
	void *(*open)(const struct jit_process *process);
	void (*close)(void *state);
	bool (*find)(void *state, const struct jit_process *process, const struct jit_query *query,
		     struct jit_code *out);
	/*
	 * Like `find`, for code in one of `amended_modules` that has no unwind table, such as
	 * an interpreter. `out` comes with the file's frame and the frame pointer's rule.
	 */
	const char *amended_modules;
	void (*amend_in_file)(void *state, const struct jit_process *process,
			      const struct jit_query *query, struct jit_code *out);
	/* The numbers of process->frames have become invalid. */
	void (*forget)(void *state);

	/* Each is called once at most, to note what the user can do for names. `state` may be NULL.
	 */
	void (*advise)(const void *state, const struct jit_process *process);
	void (*advise_on_gap)(const void *state,
			      const struct jit_process *process); /* in the perf map */
};

DECLARE_REGISTRY(jit_sources, struct jit_source);
