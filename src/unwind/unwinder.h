/*
 * Turns registers and stack bytes into named frames. It follows the mappings of processes as they
 * change, and loads each file once for all of them. Pids are those of our own PID namespace, and
 * times are CLOCK_MONOTONIC.
 */
#pragma once

#include "base/error.h"
#include "trace/map_feed.h"
#include "unwind/frame.h"

struct unwinder;

/* Starts following mappings. It is quick: symbols are read in the background, or when needed. */
struct error *unwinder_create(enum map_wakeups wakeups, struct unwinder **out);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_destroy)

/* Polls readable when mappings have changed. Then unwind what is waiting, and call advance. */
int unwinder_fd(const struct unwinder *unwinder);
/* For any thread: see map_feed_spill(). */
void unwinder_spill(struct unwinder *unwinder);
/* Applies the changes up to time_ns, opening the files of watched processes while they live. */
void unwinder_advance(struct unwinder *unwinder, uint64_t time_ns);
/*
 * Says that stacks of this process will come, from time_ns on: reads its mappings now if they are
 * not known, and does likewise for the children that it forks. Cheap to repeat.
 */
void unwinder_watch(struct unwinder *unwinder, pid_t pid, pid_t tid, uint64_t time_ns);

/* Snapshots come roughly in order of time; this advances to the snapshot's, and watches its pid. */
void unwind_user(struct unwinder *unwinder, const struct user_snapshot *snapshot,
		 struct unwound *out);
/* Starts to read them in a thread, or else the first kernel stack waits for all of that. */
void unwinder_read_kernel_symbols(struct unwinder *unwinder);
/* Names kernel addresses, leaf first, without the frames of BPF and its hooks. */
void unwind_kernel(struct unwinder *unwinder, const uint64_t *addresses, size_t count,
		   struct unwound *out);

/* "name" or "name+0x28" if the address is inside a global of the process, else NULL. Free it. */
char *unwinder_name_data(struct unwinder *unwinder, pid_t pid, uint64_t address);
/* The path of the process's executable as the process sees it, or NULL. Valid until next call. */
const char *unwinder_executable(struct unwinder *unwinder, pid_t pid);

/*
 * From DWARF: inlined functions innermost first, then the frame's own. Slow the first time in each
 * file, so it is for after the recording. The text is valid until the next call.
 */
size_t unwinder_source_lines(struct unwinder *unwinder, const struct frame *frame,
			     struct source_line *lines, size_t max_lines);

/* Takes the count of mapping changes that the kernel dropped since the last call. */
uint64_t unwinder_take_lost(struct unwinder *unwinder);
/*
 * Takes the next thing that the user should know, with its cure (hidden kernel symbols, a process
 * that we may not read, a missing perf map), or NULL. Each is given once. Free it.
 */
char *unwinder_take_note(struct unwinder *unwinder);

/*
 * Closes the files that no process has mapped for a moment, so that their file systems can be
 * unmounted. Their frames stay valid, but have no source lines any more. Cheap to repeat.
 */
void unwinder_close_unused(struct unwinder *unwinder, uint64_t now_ns);
/* Frees what no living process uses. Every frame given out before becomes invalid. */
void unwinder_trim(struct unwinder *unwinder);
