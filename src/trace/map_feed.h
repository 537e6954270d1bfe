/*
 * What changes the code of processes, from the kernel's perf side-band records: new executable
 * mappings, exec, fork and exit. The kernel does not report unmapping.
 */
#pragma once

#include "base/error.h"
#include "trace/map_event.h"

struct map_feed;

/* When its descriptor polls readable. */
enum map_wakeups {
	WAKE_FOR_EACH_EVENT,
	WAKE_FOR_EACH_PROGRAM, /* for about as many as it takes to start one */
};

struct error *map_feed_create(enum map_wakeups wakeups, struct map_feed **out);
void map_feed_destroy(struct map_feed *feed);
DEFINE_CLEANUP(struct map_feed *, map_feed_destroy)

/* Polls readable once for each batch of new records. */
int map_feed_fd(const struct map_feed *feed);
/* Takes the oldest event if it is no later than time_ns. It is valid until the next call. */
const struct map_event *map_feed_next(struct map_feed *feed, uint64_t time_ns);
/* Every event up to now that has not been taken, oldest first. Valid until the next call. */
const struct map_event *map_feed_pending(struct map_feed *feed, size_t *count);
/* For any thread. Takes the records out of rings that are filling up, within a limit of memory. */
void map_feed_spill(struct map_feed *feed);
