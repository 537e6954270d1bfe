/* A finished window, which several threads may read. */
#pragma once

#include <stdatomic.h>

#include "capture/capture.h"

struct piece {
	struct capture *capture;
	uint64_t start_ns; /* CLOCK_MONOTONIC */
	/* An interval is one piece, unless a request for a profile needed a cut within it. */
	bool ends_interval;
	bool last;
	atomic_uint more_owners;
};

static inline uint64_t piece_end_ns(const struct piece *piece)
{
	return piece->start_ns + piece->capture->info.window_ns;
}

/* Takes the capture over. */
static inline struct piece *piece_create(struct capture *capture, uint64_t start_ns)
{
	struct piece *piece = xcalloc(1, sizeof(*piece));

	piece->capture = capture;
	piece->start_ns = start_ns;
	return piece;
}

static inline struct piece *piece_share(struct piece *piece)
{
	piece->more_owners++;
	return piece;
}

static inline void piece_release(struct piece *piece)
{
	if (piece->more_owners--)
		return;
	capture_destroy(piece->capture);
	free(piece);
}
DEFINE_CLEANUP(struct piece *, piece_release)
