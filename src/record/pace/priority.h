/* Thousands of busy threads leave a process of ordinary priority too little CPU to record them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Of the calling thread. Zero-initialise it. */
struct priority {
	bool host_overloaded, raised;
	int usual_nice;
	size_t crowd; /* more threads than this can starve us */
};

/* Looks at the length of the host's run queues, which is too slow to do for each record. */
void priority_check_load(struct priority *priority);
/*
 * Takes the highest nice level, if we may: under pressure, on an overloaded host, or while the
 * target has so many threads that their waking at once would starve us before we could react.
 */
void priority_adjust(struct priority *priority, bool under_pressure, size_t target_threads);
void priority_deinit(struct priority *priority);
