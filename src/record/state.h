/* The inside of the recorder, shared by the files that make it up. */
#pragma once

#include <sys/utsname.h>

#include "container/select.h"
#include "record/follow.h"
#include "record/options.h"
#include "record/pace/pace.h"
#include "record/pace/priority.h"
#include "record/pace/sleep.h"
#include "record/window.h"
#include "trace/drainer.h"

struct thread_exit {
	uint64_t key;
	uint64_t known_ns; /* when we read of it */
	bool used_sockets;
};

struct recorder {
	struct recorder_options options; /* with the defaults filled in */
	struct tracer *tracer;
	struct unwinder *unwinder;
	struct drainer *drainer;
	struct sources sources;
	struct window *window;
	struct window *next; /* only during a cut */

	struct pace pace;
	struct priority priority;
	struct sleeper sleeper;
	struct follower follower;
	struct containers containers;
	uint64_t containers_since_ns;
	struct container_watch container_watch;
	VEC(struct ledger_record) ledgers; /* read, and not yet applied */
	VEC(struct thread_exit) exits;
	uint64_t checkpoint_ns, snapshot_ns;
	uint64_t wake_ns;       /* see recorder_wake_at() */
	uint64_t dispatched_ns; /* the records up to then have been read */
	struct loss_counter reported[KERNEL_LOSS_COUNT];
	bool began_with_threads;

	char *target_text;
	struct error *no_perf_events; /* why we do without them, or NULL */
	struct utsname host;
};

/* Declares `window` for the current window and, during a cut, the next. */
#define for_each_window(window, recorder)                          \
	for (struct window *window = (recorder)->window; (window); \
	     (window) = (window) == (recorder)->next ? NULL : (recorder)->next)

/* dispatch.c: reads both rings, and hands each record to the windows. */
void dispatch_records(struct recorder *recorder);
/* dispatch.c: reads only the stacks' ring, so no thread is forgotten meanwhile. */
void dispatch_stacks(struct recorder *recorder);
/* dispatch.c: a pass of the task iterator that gives only ledgers. */
struct error *dispatch_snapshot(struct recorder *recorder, enum snapshot snapshot);

/* open_waits.c: after the cut, gets every thread's ledger and the stacks of those that wait on. */
struct error *collect_open_waits(struct recorder *recorder);

/* losses.c: writes what was lost since the last call, and what the unwinder has to say. */
void losses_write(struct recorder *recorder, uint64_t now_ns);
/* losses.c: at the end of a window, says which stacks are not whole, and why. */
void losses_explain(struct recorder *recorder);
