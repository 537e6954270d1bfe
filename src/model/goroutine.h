/* Judges the sampled waits of goroutines, which have no system call, kernel stack or waker. */
#pragma once

#include "base/buckets.h"
#include "diagnose/findings.h"
#include "model/classify.h"

static inline bool is_of_goroutine(const struct view *view, uint32_t event)
{
	return view->capture->events.items[event].flags & EVENT_GOROUTINE;
}

/* Set `view` and zero the rest. It remembers its answers. */
struct goroutine_classifier {
	const struct view *view;
	struct map rows; /* by stack and reason */
};

struct nature goroutine_nature(struct goroutine_classifier *classifier, uint32_t event);
void goroutine_classifier_deinit(struct goroutine_classifier *classifier);

/* For an event that has its kind. */
enum reason goroutine_reason(const struct view *view, uint32_t event);

/* Sets what a finding of goroutines has in place of counts and percentiles of waits. */
void goroutine_measure(const struct view *view, struct id_list events, struct finding *finding);
/* Adds the likely holder of the finding's lock to its chain, if there is one. */
void goroutine_find_holder(const struct view *view, struct finding *finding, struct id_list events);
/* NULL where the advice for threads will do. */
const char *goroutine_advice(const struct finding *finding);
