/* Lists virtual threads as a thread dump does: each is in the set of the container that made it. */
#pragma once

#include "base/vec.h"
#include "runtime/jvm/heap.h"

typedef VEC(uint64_t) address_vec;

/* Zero-initialise it. The addresses hold until a collection; the position outlasts one. */
struct thread_sets {
	address_vec sets;
	struct map listed; /* the same */
	size_t set, bucket;
	size_t budget; /* of the buckets and nodes that may yet be read */
};

void thread_sets_deinit(struct thread_sets *sets);
/* Finds the sets anew, and keeps the position. */
void thread_sets_find(struct thread_sets *sets, const struct java_heap *heap);
/* Adds the sets of the structured scopes that a thread has open. */
void thread_sets_add_scopes(struct thread_sets *sets, const struct java_heap *heap,
			    const struct java_object *thread);
/* Goes back to the first set. */
void thread_sets_rewind(struct thread_sets *sets);
/* Appends the next few threads, if there are any. False once past the last set. */
bool thread_sets_next(struct thread_sets *sets, const struct java_heap *heap, address_vec *threads);
