/* Samples the asyncio tasks that are on no thread, while the program runs. A task's id is the
 * address of its outermost coroutine's frame, which its thread's stack shows too. */
#pragma once

#include "runtime/python/coroutines.h"
#include "runtime/python/task_list.h"

/* Zero-initialise it, and set the first. */
struct python_tasks {
	struct code_objects *codes;
	struct task_list list;
	size_t coroutine_offset;          /* in a task; 0 until one has shown it */
	struct map waits;                 /* that are open, by the address of their task */
	object_list round;                /* the tasks that this round looks at */
	size_t next;                      /* of those */
	uint64_t round_ns, last_round_ns; /* when it began, and the one before it; or 0 */
};

/* As look_at_tasks and end_tasks of struct runtime. */
enum look_result python_tasks_look(struct python_tasks *tasks, const struct task_sink *sink,
				   uint64_t deadline_ns, size_t *count);
void python_tasks_end(struct python_tasks *tasks, const struct task_sink *sink, uint64_t end_ns);
void python_tasks_deinit(struct python_tasks *tasks);
