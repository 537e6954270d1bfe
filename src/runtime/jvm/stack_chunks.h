/* The frames of a virtual thread that is on no carrier. They lie in chunks on the heap. */
#pragma once

#include "base/vec.h"
#include "runtime/jvm/heap.h"
#include "runtime/runtime.h"

/* What shows that a thread has not moved: its innermost chunk holds the same bytes. */
struct chunk_mark {
	uint64_t address, size, hash;
};

/* Zero-initialise it. */
struct stack_chunks {
	VEC(uint8_t) copy;
	uint32_t frames_offset; /* within a chunk */
};

void stack_chunks_deinit(struct stack_chunks *chunks);
/* Fails unless every frame made sense. A thread that has yet to run has none. */
bool stack_chunks_unwind(struct stack_chunks *chunks, const struct java_heap *heap,
			 const struct hotspot *hotspot, const struct runtime_process *process,
			 uint64_t continuation, uint64_t time_ns, struct unwound *stack,
			 struct chunk_mark *mark);
bool stack_chunks_unchanged(struct stack_chunks *chunks, pid_t pid, const struct chunk_mark *mark);
