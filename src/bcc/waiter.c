#include "bcc/waiter.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/units.h"

enum {
	AT_INPUT,
	AT_SIGNALS,
	AT_PROCESSES
};

static sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* A blocked signal arrives even if it is ignored, which would undo nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

void waiter_hold_signals(void)
{
	sigset_t signals = stop_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
}

struct error *waiter_init(struct waiter *waiter, const struct target *target, int input_fd)
{
	sigset_t signals = stop_signals();

	waiter_hold_signals();
	vec_push(&waiter->polled, { .fd = input_fd, .events = POLLIN });
	vec_push(&waiter->polled, { .fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN });
	if (waiter->polled.items[AT_SIGNALS].fd < 0)
		return error_from_errno("cannot wait for signals");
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
