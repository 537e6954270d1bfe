/* One recording from start to end: until its time is up, a signal comes, the target is gone or the
 * capture has no more room. */
#pragma once

#include "base/units.h"
#include "record/launch.h"
#include "record/recorder.h"

/* A busy target fills 2.6 GB in an hour. */
#define DEFAULT_MAX_CAPTURE_BYTES (4 * GIB)

struct session_options {
	struct recorder_options recorder; /* its target is ignored if there is a command */
	char *const *command;             /* or NULL */
	bool no_children;                 /* of the command */
	uint64_t duration_ns;             /* 0: no limit */
	uint64_t max_bytes;               /* of the capture; 0: the default */
	const char *path;                 /* of the capture; NULL leaves no file */
	struct capture_budget budget;     /* for `loaded` */
	/* Both are optional. The first comes once the recording is under way, the second often. */
	void (*on_start)(void *context, const char *target, size_t threads);
	void (*on_progress)(void *context, const struct recorder_progress *progress);
	void *context;
};

/* Zero-initialise it. */
struct session {
	struct launch command;
	struct recorder_progress progress; /* the latest */
	uint64_t bytes, max_bytes;         /* of the capture, at its last commit and at most */
	char *out_of_room; /* why the recording ended early, as the capture notes; or NULL */
	char *path;        /* where the capture is in the end, or NULL */
	char *fuller_path; /* where a much fuller capture of that name is now, or NULL */
	struct capture_writer *writer; /* has all of a capture without a path */
	sigset_t usual_mask;
	int signal_fd;
	bool holds_signals;
	bool interrupted;
};

/* If `loaded` is not NULL it receives the capture, or a sample of a long one. A command may still
 * be running afterwards. */
struct error *session_record(struct session *session, const struct session_options *options,
			     struct capture **loaded);
/* Waits for the command, passing signals on to it, and returns its exit status. */
int session_await_command(struct session *session);
void session_deinit(struct session *session);
