#include "top/screen/last_resort.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	MAX_HELD_BYTES = 64 * 1024
};

static struct {
	atomic_bool armed;
	struct termios modes;
	char reset[256];
	atomic_int real_stderr, held_stderr;
} state = { .real_stderr = -1, .held_stderr = -1 };

struct error *stderr_hold(void)
{
	_cleanup_close_ int held = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	_cleanup_close_ int real = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

	if (held < 0 || real < 0 || ftruncate(held, MAX_HELD_BYTES) ||
	    fcntl(held, F_ADD_SEALS, F_SEAL_GROW) || dup2(held, STDERR_FILENO) < 0)
		return error_from_errno("cannot keep messages off the screen");
	state.held_stderr = take_fd(&held);
	state.real_stderr = take_fd(&real);
	return NULL;
}

char *stderr_held(void)
{
	off_t size = lseek(state.held_stderr, 0, SEEK_CUR);
	char *text = xcalloc(size > 0 ? size + 1 : 1, 1);

	if (size > 0 && pread(state.held_stderr, text, size, 0) < 0)
		*text = '\0';
	return text;
}

/* Safe in a signal handler. */
void stderr_release(void)
{
	_cleanup_close_ int real = atomic_exchange(&state.real_stderr, -1);

	if (real < 0)
		return;

	_cleanup_close_ int held = atomic_exchange(&state.held_stderr, -1);
	char piece[512];

	dup2(real, STDERR_FILENO);
	for (off_t at = 0, end = lseek(held, 0, SEEK_CUR); at < end;) {
		ssize_t size = pread(held, piece, MIN(sizeof(piece), (size_t)(end - at)), at);

		if (size <= 0 || write(STDERR_FILENO, piece, size) != size)
			break;
		at += size;
	}
}

/* The modes come first, as a write may never return. */
static void give_back(void)
{
	if (atomic_exchange(&state.armed, false)) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &state.modes);
		if (write(STDOUT_FILENO, state.reset, strlen(state.reset)) < 0)
			return;
	}
	stderr_release();
}

static void die(int number)
{
	/* Its handler, if it runs, finds nothing left to write. */
	alarm(1);
	give_back();
	raise(number);
}

void last_resort_install(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };
	static const int others[] = { SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	const struct sigaction action = { .sa_handler = die,
					  .sa_flags = SA_RESETHAND | SA_NODEFER };
	sigset_t unblocked;

	sigemptyset(&unblocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults) + ARRAY_SIZE(others); i++) {
		int number = i < ARRAY_SIZE(faults) ? faults[i] : others[i - ARRAY_SIZE(faults)];
		struct sigaction before;

		if (!sigaction(number, NULL, &before) && before.sa_handler == SIG_DFL)
			sigaction(number, &action, NULL);
		/* A fault in a thread that blocks its signal runs no handler. */
		if (i < ARRAY_SIZE(faults))
			sigaddset(&unblocked, number);
	}
	pthread_sigmask(SIG_UNBLOCK, &unblocked, NULL);
	at_quick_exit(give_back);
}

void last_resort_arm(const char *reset, const struct termios *modes)
{
	snprintf(state.reset, sizeof(state.reset), "%s", reset);
	state.modes = *modes;
	state.armed = true;
}

void last_resort_disarm(void)
{
	state.armed = false;
}
