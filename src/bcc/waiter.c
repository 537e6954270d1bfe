#include "bcc/waiter.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/units.h"
#include "host/signals.h"

enum {
	AT_INPUT,
	AT_SIGNALS,
	AT_PROCESSES
};

struct error *waiter_init(struct waiter *waiter, const struct target *target, int input_fd)
{
	int signal_fd;

	TRY(stop_signals_open(&signal_fd, NULL));
	vec_push(&waiter->polled, { .fd = input_fd, .events = POLLIN });
	vec_push(&waiter->polled, { .fd = signal_fd, .events = POLLIN });
	if (target->mode != TARGET_PIDS && target->mode != TARGET_COMMAND)
		return NULL;
	vec_for_each(pid, &target->ids) {
		int fd = (int)syscall(SYS_pidfd_open, *pid, 0);

		waiter->living += fd >= 0 || errno != ESRCH;
		vec_push(&waiter->polled, { .fd = fd, .events = POLLIN });
	}
	waiter->stopped = !waiter->living;
	return NULL;
}

void waiter_wait(struct waiter *waiter, uint64_t deadline_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
	const struct timespec left = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };

	if (waiter->stopped || ppoll(waiter->polled.items, waiter->polled.count, &left, NULL) <= 0)
		return;
	waiter->stopped = waiter->polled.items[AT_SIGNALS].revents;
	for (size_t i = AT_PROCESSES; i < waiter->polled.count; i++) {
		if (!waiter->polled.items[i].revents)
			continue;
		close(take_fd(&waiter->polled.items[i].fd));
		waiter->stopped |= --waiter->living == 0;
	}
}

void waiter_deinit(struct waiter *waiter)
{
	for (size_t i = AT_SIGNALS; i < waiter->polled.count; i++)
		closep(&waiter->polled.items[i].fd);
	vec_deinit(&waiter->polled);
}
