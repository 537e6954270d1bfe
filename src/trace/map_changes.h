/*
 * The map feed's source where perf events are refused. BPF programs tell of exec, fork and exit,
 * and that a process has mapped code, though not which: /proc must say that.
 */
#pragma once

#include "base/error.h"
#include "trace/map_event.h"

struct map_changes;

typedef void map_event_handler(void *context, struct map_event event);

struct error *map_changes_create(map_event_handler *handler, void *context,
				 struct map_changes **out);
void map_changes_destroy(struct map_changes *changes);
DEFINE_CLEANUP(struct map_changes *, map_changes_destroy)

/* Polls readable while there is something to read. */
int map_changes_fd(const struct map_changes *changes);
/* Calls the handler for each event so far. */
void map_changes_read(struct map_changes *changes);
/* For any thread: see ring_spill(). */
void map_changes_spill(struct map_changes *changes);
