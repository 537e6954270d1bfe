/*
 * The latest intervals, compressed, within an age and a size. They are numbered from 1. The thread
 * that records adds them, and the one that shows them reads.
 */
#pragma once

#include "agent/interval/chunk.h"

enum history_phase {
	HISTORY_GROWING,
	HISTORY_TARGET_GONE, /* nothing more will come, but the user may go on looking */
	HISTORY_CLOSED,
};

struct history_state {
	uint64_t oldest, newest; /* newest is oldest - 1 while there is none */
	uint64_t lost_events;    /* in all that were ever added */
	enum history_phase phase;
};

struct history;

/* The newest interval stays, whatever its age and size. */
struct error *history_create(uint64_t keep_ns, size_t max_bytes, struct history **out);
void history_destroy(struct history *history);
DEFINE_CLEANUP(struct history *, history_destroy)

/* Copies it. */
struct error *history_add(struct history *history, const struct chunk *chunk);
void history_set_phase(struct history *history, enum history_phase phase);

/* Readable if the state has changed since it was last read. */
int history_fd(const struct history *history);
struct history_state history_read_state(struct history *history);
/* Those from `first` to `last` that are still kept, as one chunk; NULL if none is. */
struct error *history_load(struct history *history, uint64_t first, uint64_t last,
			   struct chunk **out);
/* Drops those up to and including `last`. */
void history_forget(struct history *history, uint64_t last);
