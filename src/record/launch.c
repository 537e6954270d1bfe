#include "record/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	STATUS_NOT_RUN = 127,
	STATUS_SIGNAL_BASE = 128
};

static _Noreturn void run_child(int channel, char *const *argv, const sigset_t *signal_mask)
{
	char go;

	if (read(channel, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, signal_mask, NULL);
		execvp(argv[0], argv);

		int code = errno;

		send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

struct error *launch_prepare(struct launch *launch, char *const *argv, const sigset_t *signal_mask)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_from_errno("cannot start %s", argv[0]);
	/* Were SIGCHLD ignored, the kernel would reap the command and its status would be lost. */
	signal(SIGCHLD, SIG_DFL);

	_cleanup_close_ int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_from_errno("cannot start %s", argv[0]);
	if (pid == 0) {
		close(ours);
		run_child(theirs, argv, signal_mask);
	}
	*launch = (struct launch){
		.pid = pid, .channel = take_fd(&ours), .name = argv[0], .held = true
	};
	return NULL;
}

struct error *launch_release(struct launch *launch)
{
	_cleanup_close_ int channel = take_fd(&launch->channel);
	int code = 0;

	launch->held = false;
	if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
		return error_from_errno("cannot start %s", launch->name);
	if (read(channel, &code, sizeof(code)) == sizeof(code))
		return error_hint(error_from_code(code, "cannot run %s", launch->name),
				  "give the path of a program; sudo has a PATH of its own");
	return NULL;
}

bool launch_has_ended(struct launch *launch)
{
	int status;

	if (!launch->ended && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
		launch->ended = true;
		launch->status = WIFEXITED(status) ? WEXITSTATUS(status)
						   : STATUS_SIGNAL_BASE + WTERMSIG(status);
	}
	return launch->ended;
}

void launch_deinit(struct launch *launch)
{
	if (!launch->held)
		return;
	close(launch->channel);
	waitpid(launch->pid, NULL, 0);
	launch->held = false;
}
