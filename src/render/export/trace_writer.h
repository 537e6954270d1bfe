/* Writes Trace Event JSON, and gives each process, thread and task a track. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "diagnose/view.h"

enum {
	/*
	 * Times are microseconds in floating point. A reader that rounds 0.001 down makes
	 * neighbours overlap, and drops one of them. Multiples of half this step are exact.
	 */
	STEP_NS = 250,
};

struct track {
	uint32_t pid, tid;
};

struct tracer {
	const struct view *view;
	const struct capture *capture;
	FILE *out;

	const char *separator;
	uint32_t *pids, *tids; /* by process and thread, once their names are written */
	struct map task_tids;  /* by a hash of the process and the task */
	struct map ids_in_use; /* by (whether it is a tid, id) */
	uint32_t spare_ids;
	struct intern texts; /* number N is quoted.items[N - 1] */
	VEC(char *) quoted;
	const char **quoted_stacks; /* by stack */
};

/* The text as a JSON string, valid as long as the tracer. */
const char *trace_quote(struct tracer *tracer, const char *raw);
void trace_microseconds(struct tracer *tracer, const char *key, uint64_t ns);
/* Leaves the event's object open. */
void trace_begin_event(struct tracer *tracer, char phase, const char *category, const char *name,
		       struct track track, uint64_t time_ns);
struct track trace_thread_track(struct tracer *tracer, uint32_t id);
struct track trace_task_track(struct tracer *tracer, const struct capture_event *event);
void trace_text_argument(struct tracer *tracer, const char *key, const char *text);
void trace_stack_argument(struct tracer *tracer, const char *key, uint32_t stack);
/* The step that holds the time, or the nearest one within the view's range. */
uint64_t trace_time(const struct tracer *tracer, uint64_t time_ns);
uint32_t trace_process_pid(struct tracer *tracer, uint32_t id);
void tracer_deinit(struct tracer *tracer);
