/* Names the frames of one Python process, by reading each code object once. */
#pragma once

#include "runtime/python/methods.h"

/* Zero-initialise it, and set the heap. */
struct code_objects {
	struct python_heap *heap;
	struct methods methods;
	struct map known; /* by address and fingerprint */
	size_t bytes;
};

/* Keeps what the BPF side copied. */
void code_objects_take_copy(struct code_objects *codes, const struct python_code_copy *copy);
/* Reads the code that a walk from outside has come to, while its frame's globals are at hand. */
void code_objects_meet(struct code_objects *codes, const struct python_cursor *cursor);
/* NULL if the code object has been freed since, or never was one. */
const struct frame *code_objects_frame(struct code_objects *codes,
				       const struct python_frame *frame);
void code_objects_deinit(struct code_objects *codes);
