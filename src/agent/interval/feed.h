/* A recording without an end, which is cut into chunks. They are written to no file. */
#pragma once

#include "agent/interval/chunk.h"
#include "record/recorder.h"

struct feed;

/* Borrows options->target. Once it returns, the hooks are attached. */
struct error *feed_create(const struct recorder_options *options, struct feed **out);
void feed_destroy(struct feed *feed);
DEFINE_CLEANUP(struct feed *, feed_destroy)

struct error *feed_start(struct feed *feed);
/* When the chunk that is being recorded began, on CLOCK_MONOTONIC. */
uint64_t feed_cut_ns(const struct feed *feed);
size_t feed_thread_count(const struct feed *feed);
/* Stores what has happened. It sleeps, as recorder_poll() does: call it in a loop. */
struct error *feed_poll(struct feed *feed, struct recorder_progress *progress);
/* For a caller that wants to cut at this instant: no poll sleeps much beyond it. */
void feed_wake_at(struct feed *feed, uint64_t time_ns);
/* Ends a chunk. The next begins at the same instant; after the last, only feed_destroy() may
 * follow. */
struct error *feed_cut(struct feed *feed, bool last, struct chunk **out);
