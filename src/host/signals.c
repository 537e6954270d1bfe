#include "host/signals.h"

#include <sys/signalfd.h>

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

void stop_signals_block(sigset_t *usual_mask)
{
	sigset_t signals = stop_signals();

	sigprocmask(SIG_BLOCK, &signals, usual_mask);
}

struct error *stop_signals_open(int *fd, sigset_t *usual_mask)
{
	sigset_t signals = stop_signals();

	*fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (*fd < 0)
		return error_from_errno("cannot watch for signals");
	stop_signals_block(usual_mask);
	return NULL;
}

bool stop_signal_is_pending(void)
{
	sigset_t signals = stop_signals(), pending = {};

	sigpending(&pending);
	sigandset(&pending, &pending, &signals);
	return !sigisemptyset(&pending);
}

int start_quiet_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
	sigset_t all, usual;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	int code = pthread_create(thread, NULL, function, argument);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return code;
}
