/* Frames of generated code, named by a JVM or a perf map, and advice where that falls short. */
#pragma once

#include "unwind/process.h"

/* Outlives the processes, since frames point into it. Zero-initialise it, and set `notes`. */
struct jit_names {
	struct notes *notes;
	struct jit_frames frames;
};

/* Code that has no name gives the frame "[jit]". */
void jit_find(struct jit_names *names, struct process *process, const struct jit_query *query,
	      struct jit_code *out);
/* Notes the flags that the process's runtime lacks, once for each process. */
void jit_advise(struct jit_names *names, struct process *process);
/* Forgets every frame. */
void jit_names_trim(struct jit_names *names, struct process_table *table);
