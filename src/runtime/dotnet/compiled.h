/* Which method a piece of just-in-time compiled code belongs to. */
#pragma once

#include "unwind/module.h"

enum clr_field {
	CLR_HEADER_METHOD,
	CLR_HEADER_FUNCTION_COUNT,
	CLR_HEADER_FUNCTIONS,
	CLR_FUNCTION_BYTES,
	CLR_FUNCTION_START,
	CLR_FUNCTION_END,
	CLR_FUNCTION_UNWIND_INFO,
	CLR_METHOD_INDEX,
	CLR_METHOD_FLAGS,
	CLR_METHOD_ROW,
	CLR_CHUNK_BYTES,
	CLR_CHUNK_TYPE,
	CLR_CHUNK_ROW,
	CLR_TYPE_MODULE,
	CLR_MODULE_BASE,
	CLR_FIELD_COUNT,
};

struct clr_layout {
	uint64_t fields[CLR_FIELD_COUNT];
};

struct clr_method {
	uint64_t image; /* its base */
	uint32_t row;   /* of the MethodDef table; 0 for a dynamic method, which is in no image */
	uint64_t unwind_info;
};

/* False if this libcoreclr.so does not describe all that is needed. */
bool clr_layout_read(const struct module *module, pid_t tid, struct clr_layout *out);
bool clr_find_method(const struct clr_layout *layout, pid_t tid, uint64_t address,
		     struct clr_method *out);
