#include "trace/drainer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/units.h"

/* At the default budget, the smallest default rings fill in some 200 ms. */
#define PERIOD_NS (20 * NS_PER_MS)

struct drainer {
	void (*spill)(void *context);
	void *context;
	int timer_fd;
	pthread_t thread;
	atomic_bool stopping;
};

static void set_timer(const struct drainer *drainer, long first_ns)
{
	const struct itimerspec times = { .it_value.tv_nsec = first_ns,
					  .it_interval.tv_nsec = PERIOD_NS };

	timerfd_settime(drainer->timer_fd, 0, &times, NULL);
}

static void *drain(void *context)
{
	struct drainer *drainer = context;
	uint64_t expiries;

	pthread_setname_np(pthread_self(), "wallprof-drain");
	/* Of this thread only, and only if we may. It runs briefly, but must not wait long. */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	while (!drainer->stopping)
		if (read(drainer->timer_fd, &expiries, sizeof(expiries)) > 0)
			drainer->spill(drainer->context);
	return NULL;
}

struct error *drainer_create(void (*spill)(void *context), void *context, struct drainer **out)
{
	_cleanup_close_ int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	sigset_t all, usual;

	if (timer_fd < 0)
		return error_from_errno("cannot create a timer");

	_cleanup_free_ struct drainer *drainer = xmalloc(sizeof(*drainer));

	*drainer = (struct drainer){ .spill = spill, .context = context, .timer_fd = timer_fd };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	int code = pthread_create(&drainer->thread, NULL, drain, drainer);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (code)
		return error_hint(error_from_code(code, "cannot start a thread"),
				  "raise `ulimit -u`, or this cgroup's pids.max");
	take_fd(&timer_fd);
	drainer_set_away(drainer, true);
	*out = take_ptr(&drainer);
	return NULL;
}

void drainer_destroy(struct drainer *drainer)
{
	drainer->stopping = true;
	set_timer(drainer, 1);
	pthread_join(drainer->thread, NULL);
	close(drainer->timer_fd);
	free(drainer);
}

void drainer_set_away(struct drainer *drainer, bool away)
{
	set_timer(drainer, away ? PERIOD_NS : 0);
}
