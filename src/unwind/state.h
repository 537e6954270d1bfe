/* The parts of an unwinder. Only this folder includes it. */
#pragma once

#include "symbols/lines.h"
#include "unwind/jit.h"
#include "unwind/kernel.h"
#include "unwind/process.h"

struct unwinder {
	struct notes notes;
	struct object_store objects;
	struct process_table processes;
	struct jit_names jit;
	struct kernel_names kernel;
	struct line_reader lines;
};
