/* The machine code that V8 has generated. */
#pragma once

#include "runtime/v8/heap.h"
#include "unwind/jit_source.h"

struct v8_code {
	uint64_t object, start;
	uint64_t data; /* for baseline code its bytecode, and else its deoptimization data */
	bool is_baseline, is_maglev, is_optimised;
};

/* A function, and the place in its script that it has reached or -1. */
struct v8_call {
	uint64_t shared;
	int32_t character;
};

/* Finds the code that holds the address now. */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *out);
/* Whether that is still what lies at its address. */
bool v8_code_has_stayed(const struct v8_heap *heap, const struct v8_code *code);
/* Of optimised code: each call but the last was inlined in the next. Returns their count, or 0. */
size_t v8_code_calls(const struct v8_heap *heap, const struct v8_code *code, uint64_t address,
		     struct v8_call calls[JIT_MAX_FRAMES]);
/* For code that was interrupted, and may not have a frame yet or any more. */
struct rule v8_code_rule(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc);
