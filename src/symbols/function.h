/* A function of an ELF file, as the probes see it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct function {
	const char *symbol;
	const char *name; /* as a stack shows it */
	uint64_t address, size;
	bool chooser;        /* an IFUNC, which only picks the code that will run */
	bool in_task;        /* it runs in a runtime's task, whose stack may grow and move */
	const char *refusal; /* why its runtime says that it cannot be probed, or NULL */
};

typedef VEC(struct function) function_list;
