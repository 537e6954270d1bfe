/* Samples the virtual threads that are on no carrier. */
#pragma once

#include "runtime/jvm/collections.h"
#include "runtime/jvm/stack_chunks.h"
#include "runtime/jvm/thread_sets.h"

enum {
	VIRTUAL_THREAD_STATES = 32, /* those of a thread that waits are all lower */
};

/* Zero-initialise it, and set the first two. */
struct virtual_threads {
	struct runtime_process *process;
	struct hotspot *hotspot;
	struct java_heap heap;
	struct thread_sets sets;
	struct stack_chunks chunks;
	struct collections collections;
	const char *reasons[VIRTUAL_THREAD_STATES]; /* by state; NULL for one on a carrier */
	bool understood, given_up;

	struct map waits; /* by the thread's id */
	bool in_round;
	uint64_t round_ns, last_round_ns;
	uint64_t found_ns; /* when the sets' addresses were taken */
	size_t count;
};

void virtual_threads_deinit(struct virtual_threads *threads);
/* As in struct runtime. Once there are any, it also sets the process's layout. */
enum look_result virtual_threads_look(struct virtual_threads *threads, const struct task_sink *sink,
				      uint64_t deadline_ns, size_t *count);
void virtual_threads_end(struct virtual_threads *threads, const struct task_sink *sink,
			 uint64_t end_ns);
