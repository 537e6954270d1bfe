/* V8's tables from places in code to places in the source. */
#pragma once

#include "runtime/v8/heap.h"

/* Before the first bytecode: its position is where the function begins. */
#define V8_ENTRY_OFFSET (-1)

/* Either is -1 for none. */
struct v8_position {
	int32_t character; /* in the script */
	int32_t inlining;  /* which inlined call it is in */
};

struct v8_position v8_position_unpack(uint64_t packed);
/* By the source position table of optimised code or of bytecode. */
struct v8_position v8_position_at(const struct v8_heap *heap, uint64_t table, int64_t offset);
/* The bytecode that baseline code runs at an offset, by its table; or V8_ENTRY_OFFSET. */
int64_t v8_baseline_offset(const struct v8_heap *heap, uint64_t table, uint64_t bytecode,
			   uint64_t code_offset);
