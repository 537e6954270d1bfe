/* Judges the sampled waits of tasks, which have no system call, kernel stack or waker. */
#pragma once

#include "base/buckets.h"
#include "diagnose/findings.h"
#include "model/classify.h"

static inline bool is_of_task(const struct view *view, uint32_t event)
{
	return view->capture->events.items[event].flags & EVENT_TASK;
}

/* Set `view` and zero the rest. It remembers its answers. */
struct task_classifier {
	const struct view *view;
	struct map rows; /* by stack and reason */
};

struct nature task_nature(struct task_classifier *classifier, uint32_t event);
void task_classifier_deinit(struct task_classifier *classifier);

/* For an event that has its kind. */
enum reason task_reason(const struct view *view, uint32_t event);

/* Sets what a finding of tasks has in place of counts and percentiles of waits. */
void task_measure(const struct view *view, struct id_list events, struct finding *finding);
/* Adds the likely holder of the finding's lock to its chain, if there is one. */
void task_find_holder(const struct view *view, struct finding *finding, struct id_list events);
/* NULL where the advice for threads will do. */
const char *task_advice(const struct finding *finding);
