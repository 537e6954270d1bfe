/* Names the managed frames of a stack: the parts of a jit_source that read the process. */
#pragma once

#include "unwind/jit_source.h"

void *dotnet_open(const struct jit_process *process);
void dotnet_close(void *state);
/* `state` may be NULL. */
bool dotnet_reads_compiled_code(const void *state);
bool dotnet_find(void *state, const struct jit_process *process, const struct jit_query *query,
		 struct jit_code *out);
void dotnet_amend_in_file(void *state, const struct jit_process *process,
			  const struct jit_query *query, struct jit_code *out);
void dotnet_forget(void *state);
