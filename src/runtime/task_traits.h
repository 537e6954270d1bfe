/*
 * What a report must know of a runtime's tasks, as data. It holds whichever presets are chosen.
 * Frames are given as patterns with single spaces between them. All but the words may be left out.
 */
#pragma once

#include <stddef.h>

#include "base/wait_kind.h"

/* Frames are looked for among the innermost, below the program's own code. */
struct task_wait_rule {
	const char *reason; /* a pattern for task_place.reason */
	struct wait_class class;
	const char *frames[2]; /* one of each list must be there */
	const char *unless;    /* and none of these */
};

struct task_traits {
	const char *runtime; /* a pattern for runtime_process.name */
	bool is_default;     /* for the processes whose runtime a capture does not name */

	const char *noun, *plural; /* the noun follows "a" */
	const char *title;         /* of a profile of their waits */

	const struct task_wait_rule *waits; /* the first that fits; if none does, KIND_OTHER */
	size_t wait_count;
	const char *advice[KIND_COUNT]; /* where that for threads will not do */

	/* The leaf of a parked task, and the frames that lead there and so do not name its wait. */
	const char *park_frame, *parking_frames;
	/* A task that has only system_frames is the runtime's own, unless it has main_frame. */
	const char *system_frames, *main_frame;

	/* If set, a lock's holder is guessed from the stacks, and reported with this caveat. */
	const char *holder_doubt;
	const char *unlock_frames; /* a task that waits in these has handed its lock on */
};
