/* Classifies the sampled waits of tasks, which have no system call, kernel stack or waker. */
#pragma once

#include "model/model.h"

/* Set `model` and zero the rest. It remembers its answers. */
struct task_classifier {
	const struct model *model;
	struct map classes; /* by stack, reason and runtime */
};

struct wait_class classify_task(struct task_classifier *classifier, uint32_t event);
void task_classifier_deinit(struct task_classifier *classifier);
