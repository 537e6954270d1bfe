/* Finds the asyncio tasks of a process's main interpreter. */
#pragma once

#include "runtime/python/objects.h"

/* Zero-initialise it. */
struct task_list {
	/* Up to 3.13: the set in asyncio's WeakSet of tasks. */
	uint64_t set;
	/* From 3.14: where a task has its link, and where the heads of the lists are. */
	uint64_t task_link, interpreter_head, thread_head;
	uint64_t module_count, searched_ns; /* at the last search for those */
};

/* Adds the address of each task. It finds none until the program has imported asyncio. */
void task_list_read(struct task_list *list, struct python_heap *heap, object_list *out);
