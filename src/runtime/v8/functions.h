/* The name, file and line of a JavaScript function, from its SharedFunctionInfo. */
#pragma once

#include "runtime/v8/heap.h"
#include "unwind/jit_frames.h"

/* Where the lines of scripts begin. Zero-initialise it. */
struct v8_scripts {
	struct map by_address;
	size_t line_count;
};

void v8_scripts_deinit(struct v8_scripts *scripts);

/* The BytecodeArray of a function, or 0 if it has none or is no function. */
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared);
/* As jit_frames_add(). A `character` of -1 stands for where the function begins. */
uint32_t v8_function_frame(const struct v8_heap *heap, struct v8_scripts *scripts,
			   struct jit_frames *frames, uint64_t shared, int32_t character);
