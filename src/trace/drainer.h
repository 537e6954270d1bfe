/*
 * A thread that keeps the kernel's rings from filling while their reader is held up: by a
 * debuginfod server, a slow file system, large symbol tables or the capture's disk. It touches no
 * file, and does not run at all while the reader is back at its poll within some milliseconds.
 */
#pragma once

#include "base/error.h"

struct drainer;

/* Calls `spill` from its own thread, every few milliseconds while the reader is away. */
struct error *drainer_create(void (*spill)(void *context), void *context, struct drainer **out);
/* Once it returns, `spill` has been called for the last time. */
void drainer_destroy(struct drainer *drainer);
DEFINE_CLEANUP(struct drainer *, drainer_destroy)

/* The reader is away from the start, and whenever it is not waiting for records. */
void drainer_set_away(struct drainer *drainer, bool away);
