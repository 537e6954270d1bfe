/* The parts of an unwinder. Only this folder includes it. */
#pragma once

#include "unwind/kernel.h"
#include "unwind/process.h"

struct unwinder {
	struct notes notes;
	struct object_store objects;
	struct process_table processes;
	struct jit_frames generated;
	struct kernel_names kernel;
	struct object_lines lines;
};

static inline struct jit_process jit_process_of(struct unwinder *unwinder,
						const struct process *process)
{
	return (struct jit_process){ .owner = &process->owner,
				     .space = process->space,
				     .since_ns = process->since_ns,
				     .has_perf_map = process->jit.map,
				     .frames = &unwinder->generated,
				     .notes = &unwinder->notes };
}
