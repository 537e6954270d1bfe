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
