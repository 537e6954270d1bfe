/* Bytecode does not point back at its function, but any function can be asked for its bytecode. */
#pragma once

#include "runtime/v8/heap.h"

/* Zero-initialise it. */
struct v8_owners {
	struct map by_bytecode;      /* the function that each BytecodeArray last belonged to */
	uint64_t spent_ns, since_ns; /* on searches */
};

void v8_owners_deinit(struct v8_owners *owners);

/* Returns whether the function owns the bytecode, and if so remembers it. */
bool v8_owners_try(struct v8_owners *owners, const struct v8_heap *heap, uint64_t bytecode,
		   uint64_t shared);
/* The function that was last found to own it, if it still does; or 0. */
uint64_t v8_owners_recall(const struct v8_owners *owners, const struct v8_heap *heap,
			  uint64_t bytecode);
/* Tries each function of a script. Returns 0 if none owns it, or searches have cost too much. */
uint64_t v8_owners_search(struct v8_owners *owners, const struct v8_heap *heap, uint64_t bytecode,
			  uint64_t script);
