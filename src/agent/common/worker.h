/* Threads that take items from a bounded queue. Whoever adds one never waits. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

enum {
	WORKER_MAX_WIDTH = 8
};

struct worker;

struct worker_job {
	const char *name; /* of the thread */
	size_t capacity;  /* the most that the queued items may weigh */
	/* Each takes an item over. `drop` gets the oldest when the queue is full, on the adding
	 * thread. */
	void (*work)(void *context, void *item);
	void (*drop)(void *context, void *item);
	void *context;
};

/* Starts a thread that takes no signals. */
struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *out);

struct error *worker_create(const struct worker_job *job, struct worker **out);
void worker_add(struct worker *worker, void *item, size_t weight);
/* For `work`: how many items may be worked on at once. It is 1 at first. */
void worker_set_width(struct worker *worker, size_t width);
/* For `work`: waits, and returns false as soon as the worker is being destroyed. */
bool worker_pause(struct worker *worker, uint64_t ns);
/* Returns once every item has been worked on. */
void worker_destroy(struct worker *worker);
DEFINE_CLEANUP(struct worker *, worker_destroy)
