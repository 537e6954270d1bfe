/* Names the JavaScript frames of a stack: the parts of a jit_source that read the process. */
#pragma once

#include "runtime/v8/layout.h"
#include "unwind/jit_source.h"

void *v8_open(const struct jit_process *process);
/* The state for a layout, or for NULL one that names nothing. */
void *v8_create(const struct v8_layout *layout);
void v8_close(void *state);
bool v8_find(void *state, const struct jit_process *process, const struct jit_query *query,
	     struct jit_code *out);
void v8_amend_in_file(void *state, const struct jit_process *process, const struct jit_query *query,
		      struct jit_code *out);
void v8_forget(void *state);
