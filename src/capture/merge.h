/*
 * Makes one capture of the windows of a recording, as if it had never been cut: a thread that
 * lives on has one row, and a wait that a cut went through is one event.
 */
#pragma once

#include "capture/writer.h"

struct merger;

struct merger *merger_create(void);
void merger_destroy(struct merger *merger);
DEFINE_CLEANUP(struct merger *, merger_destroy)

/*
 * Copies a window in. They come in order, and start_ns is on any one clock. A window that starts
 * well after the last one ended leaves a gap, across which nothing is joined.
 */
struct error *merger_add(struct merger *merger, const struct capture *window, uint64_t start_ns);
/* What was added so far, less what was spilled. */
const struct capture *merger_peek(const struct merger *merger);
/*
 * Moves to the writer the timed rows that no later window can change. The capture of
 * merger_finish() then lacks them: capture_add_all() of it completes the writer's.
 */
void merger_spill(struct merger *merger, struct capture_writer *writer);
/* For the reader of the whole. */
void merger_add_note(struct merger *merger, const char *text);
/* The whole, for the caller to destroy, or NULL if nothing was added. Nothing may be added after.
 */
struct capture *merger_finish(struct merger *merger);
