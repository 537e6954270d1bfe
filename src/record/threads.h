/* The threads and processes of a window. One that has exited is written out and forgotten. */
#pragma once

#include "record/window.h"

struct window_process {
	uint64_t key;
	uint32_t id;
	size_t thread_count;
	bool described; /* its executable and cgroup were looked up, under this comm */
	char comm[COMM_SIZE];
	struct share_shifts shifts; /* the last ones written */
};

/* The waker of a wait whose own record is still to come. */
struct pending_wake {
	uint64_t time_ns;
	uint32_t thread, user_stack, kernel_stack;
	enum wake_source source;
	uint32_t unix_peer_pid; /* the waker's, if it used a unix socket */
};

/* Events of a thread that a later record will complete. */
struct held_events {
	VEC(struct capture_event) events;
	enum record_type awaits;
	uint64_t pc, sp;
};

struct window_thread {
	struct identity identity;
	struct window_process *process;
	uint32_t id;
	struct period period;
	uint64_t join_address;
	uint64_t seen_ns;           /* by the last record about it */
	uint64_t recorded_until_ns; /* the end of its last wait that has an event */
	struct pending_wake wake;
	struct held_events held;
	bool live;  /* a target that has not exited */
	bool dirty; /* its row is out of date */
};

/* Finds or adds the thread, and brings its names up to date. */
struct window_thread *threads_get(struct window *window, const struct record_header *about);
/* A waker's record has the names that the woken thread had when it was taken on, which may be old.
 */
struct window_thread *threads_get_woken(struct window *window, const struct identity *identity,
					uint64_t time_ns);
/* The id of a thread that a record only mentions. 0 if it has no id in our PID namespace. */
uint32_t threads_mention(struct window *window, const struct identity *identity, uint64_t time_ns);

/* Takes the period of the record that belongs to this window, if one does. */
void threads_apply_ledger(struct window *window, const struct ledger_record *record);
/* Counts the targets that a snapshot at time_ns did not meet as gone: their last record was lost.
 */
void threads_retire_unseen(struct window *window, uint64_t time_ns);
/* Writes the events that still wait for a later record, as they are. */
void threads_release_held(struct window *window, struct window_thread *thread);

/* Brings every row up to date for a commit, and stretches info.window_ns over every ledger. */
void threads_write(struct window *window);
void threads_forget(struct window *window, uint64_t key);
void threads_deinit(struct window *window);
