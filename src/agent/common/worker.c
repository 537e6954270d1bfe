#include "agent/common/worker.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "base/lock.h"
#include "base/units.h"
#include "host/signals.h"

struct entry {
	STAILQ_ENTRY(entry) link;
	void *item;
	size_t weight;
};

struct worker {
	struct worker_job job;
	pthread_t threads[WORKER_MAX_WIDTH];
	size_t thread_count, width, busy_count;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	STAILQ_HEAD(, entry) queue;
	size_t weight;
	bool closing;
};

struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *out)
{
	int code = start_quiet_thread(out, run, argument);

	if (code)
		return error_from_code(code, "cannot start the %s thread", name);
	pthread_setname_np(*out, name);
	return NULL;
}

static void *pop(struct worker *worker)
{
	_cleanup_free_ struct entry *oldest = STAILQ_FIRST(&worker->queue);

	if (!oldest)
		return NULL;
	STAILQ_REMOVE_HEAD(&worker->queue, link);
	worker->weight -= oldest->weight;
	return oldest->item;
}

static void *await_item(struct worker *worker)
{
	HOLD(&worker->mutex);

	while (STAILQ_EMPTY(&worker->queue) ? !worker->closing
					    : worker->busy_count >= worker->width)
		pthread_cond_wait(&worker->changed, &worker->mutex);
	worker->busy_count += !STAILQ_EMPTY(&worker->queue);
	return pop(worker);
}

static void finish_item(struct worker *worker)
{
	HOLD(&worker->mutex);

	worker->busy_count--;
	pthread_cond_broadcast(&worker->changed);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;

	for (void *item; (item = await_item(worker)); finish_item(worker))
		worker->job.work(worker->job.context, item);
	return NULL;
}

struct error *worker_create(const struct worker_job *job, struct worker **out)
{
	_cleanup_free_ struct worker *worker = xmalloc(sizeof(*worker));

	*worker = (struct worker){
		.job = *job,
		.thread_count = 1,
		.width = 1,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	STAILQ_INIT(&worker->queue);
	TRY(thread_start(job->name, run_worker, worker, &worker->threads[0]));
	*out = take_ptr(&worker);
	return NULL;
}

void worker_add(struct worker *worker, void *item, size_t weight)
{
	struct entry *entry = xmalloc(sizeof(*entry));
	HOLD(&worker->mutex);

	while (!STAILQ_EMPTY(&worker->queue) && worker->weight + weight > worker->job.capacity)
		worker->job.drop(worker->job.context, pop(worker));
	*entry = (struct entry){ .item = item, .weight = weight };
	STAILQ_INSERT_TAIL(&worker->queue, entry, link);
	worker->weight += weight;
	pthread_cond_broadcast(&worker->changed);
}

void worker_set_width(struct worker *worker, size_t width)
{
	HOLD(&worker->mutex);

	worker->width = width;
	while (worker->thread_count < MIN(width, WORKER_MAX_WIDTH)) {
		_cleanup_error_ struct error *error =
			thread_start(worker->job.name, run_worker, worker,
				     &worker->threads[worker->thread_count]);

		if (error)
			break; /* those that there are will do the work */
		worker->thread_count++;
	}
	pthread_cond_broadcast(&worker->changed);
}

bool worker_pause(struct worker *worker, uint64_t ns)
{
	const struct timespec end = clock_deadline(ns);
	HOLD(&worker->mutex);

	while (!worker->closing &&
	       !pthread_cond_clockwait(&worker->changed, &worker->mutex, CLOCK_MONOTONIC, &end))
		;
	return !worker->closing;
}

void worker_destroy(struct worker *worker)
{
	pthread_mutex_lock(&worker->mutex);
	worker->closing = true;
	pthread_cond_broadcast(&worker->changed);
	/* Until the last thread has ended, it may start more. */
	for (size_t i = 0; i < worker->thread_count; i++) {
		pthread_mutex_unlock(&worker->mutex);
		pthread_join(worker->threads[i], NULL);
		pthread_mutex_lock(&worker->mutex);
	}
	pthread_mutex_unlock(&worker->mutex);
	free(worker);
}
