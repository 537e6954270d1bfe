/* Which method each piece of an image's precompiled code belongs to. */
#pragma once

#include <stddef.h>

#include "runtime/dotnet/image.h"

struct ready_to_run {
	size_t count;
	uint32_t *functions; /* the image's RUNTIME_FUNCTION entries */
	uint32_t *methods;   /* for each, a row of the MethodDef table or 0 */
};

/* It stays empty if the image has no such code. */
void ready_to_run_init(struct ready_to_run *code, const struct pe_image *image);
void ready_to_run_deinit(struct ready_to_run *code);
/* Addresses are relative. `row` is 0 for generic code and exception handlers, which are not listed.
 */
bool ready_to_run_find(const struct ready_to_run *code, uint32_t address, uint32_t *row,
		       uint32_t *unwind_info);
