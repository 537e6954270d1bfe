/* The functions of a Go program, which stripping leaves in the runtime's own table. */
#pragma once

#include "runtime/runtime.h"

/* If the file is Go's, puts its functions in place of their symbols, and finds its goroutine id. */
void go_amend_functions(const struct elf_file *file, function_list *functions, struct arena *arena,
			struct task_layout *tasks);
