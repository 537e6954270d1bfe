/* A thread that runs tasks sleeps in one place, whatever it is that they wait for. */
#pragma once

#include "model/model.h"

struct task_time {
	uint64_t moved_ns, unexplained_ns;
};

/* In a critical path's times by event, moves those of such sleeps to the tasks that ended them. */
struct task_time charge_tasks(const struct model *model, uint64_t *event_ns);
