/* The jobs that wait for a thread of libuv's pool, as tasks: the parts of a struct runtime. */
#pragma once

#include "runtime/runtime.h"

extern const struct task_traits thread_pool_task_traits;

void *thread_pool_attach(struct runtime_process *process, const struct module *module);
void thread_pool_detach(void *state);
enum look_result thread_pool_look(void *state, const struct task_sink *sink, uint64_t deadline_ns,
				  size_t *count);
void thread_pool_end(void *state, const struct task_sink *sink, uint64_t end_ns);
