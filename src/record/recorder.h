/*
 * Records a target, window after window. One recording is: create, start, poll until the window is
 * over, cut. record/session.h does just that.
 */
#pragma once

#include "capture/writer.h"
#include "record/options.h"
#include "trace/target.h"

/* How a capture's note begins if the socket hooks did not load. The reason follows. */
#define NO_SOCKETS_NOTE "requests on sockets were not recorded: "

struct recorder;

enum {
	DEFAULT_THRESHOLD_NS = 1000 * 1000,
	DEFAULT_STACK_SIZE = 64 * 1024,
	DEFAULT_MAX_RATE = 25000,
	DEFAULT_FREQUENCY_HZ = 99,
};

struct recorder_progress {
	uint64_t elapsed_ns; /* in this window */
	uint64_t threads;    /* of the target that are alive */
	uint64_t events, lost_events;
	bool window_over; /* its duration has passed */
	bool target_gone;
};

/* Borrows the target. Once it returns, the hooks are attached. */
struct error *recorder_create(const struct recorder_options *options, struct recorder **out);
void recorder_destroy(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder *, recorder_destroy)

/* Begins the first window, which borrows `writer`. A duration of 0 leaves its end open. */
struct error *recorder_start(struct recorder *recorder, struct capture_writer *writer,
			     uint64_t duration_ns);
/* How many of the target's threads are alive. */
size_t recorder_thread_count(const struct recorder *recorder);
/* Waits some milliseconds, or half a second if `unattended`, and stores what has happened. */
struct error *recorder_poll(struct recorder *recorder, struct recorder_progress *progress);
/* No poll that begins before this instant waits beyond it. */
void recorder_wake_at(struct recorder *recorder, uint64_t time_ns);
/*
 * Ends the window, now unless its duration has passed, and finishes its writer; if `loaded` is not
 * NULL it receives the capture. With `next`, another window begins at the same instant. Without,
 * the hooks are detached and only recorder_destroy() may follow.
 */
struct error *recorder_cut(struct recorder *recorder, struct capture_writer *next,
			   uint64_t next_duration_ns, struct capture **loaded);
