/* A flow is what runs a request's code: a thread, or a runtime's task on any of its threads. */
#pragma once

#include "base/buckets.h"
#include "model/model.h"

/* A thread's flow is its id. Those of tasks come after them, and 0 is none. */
struct flows {
	const struct model *facts;
	struct map by_task;
	VEC(uint32_t) task_threads; /* a thread of each task's process */
	struct buckets task_events; /* by 1 + the task's index, each by start */
};

void flows_init(struct flows *flows, const struct model *facts);
void flows_deinit(struct flows *flows);

/* The task's flow, or the thread's if `task` is 0. Call it only before flows_index(). */
uint32_t flows_add(struct flows *flows, uint32_t thread, uint64_t task);
void flows_index(struct flows *flows);

size_t flows_count(const struct flows *flows);
bool flow_is_task(const struct flows *flows, uint32_t flow);
uint32_t flow_thread(const struct flows *flows, uint32_t flow);
/* By start. Those of a task may overlap. */
struct id_list flow_events(const struct flows *flows, uint32_t flow);
/* The index in flow_events() of the last to start by then, or 0. */
size_t flow_position(const struct flows *flows, uint32_t flow, uint64_t time_ns);
/* The blocked event that covers the instant, or 0. */
uint32_t flow_wait_at(const struct flows *flows, uint32_t flow, uint64_t time_ns);

/* A wait for any of many descriptors, which need not be on behalf of any one request. */
bool is_event_loop_wait(const struct model *facts, uint32_t event);
