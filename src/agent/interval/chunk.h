/* A finished window, which several threads may read. */
#pragma once

#include <stdatomic.h>

#include "capture/capture.h"

struct chunk {
	struct capture *capture;
	uint64_t start_ns; /* CLOCK_MONOTONIC */
	/* An interval is one chunk, unless a request for a profile needed a cut within it. */
	bool ends_interval;
	bool last;
	atomic_uint more_owners;
};

static inline uint64_t chunk_end_ns(const struct chunk *chunk)
{
	return chunk->start_ns + chunk->capture->info.window_ns;
}

/* Takes the capture over. */
static inline struct chunk *chunk_create(struct capture *capture, uint64_t start_ns)
{
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));

	chunk->capture = capture;
	chunk->start_ns = start_ns;
	return chunk;
}

static inline struct chunk *chunk_share(struct chunk *chunk)
{
	chunk->more_owners++;
	return chunk;
}

static inline void chunk_release(struct chunk *chunk)
{
	if (chunk->more_owners--)
		return;
	capture_destroy(chunk->capture);
	free(chunk);
}
DEFINE_CLEANUP(struct chunk *, chunk_release)

/* One or more chunks, oldest first, as if they had never been cut apart. */
struct error *chunks_join(struct chunk *const *chunks, size_t count, struct chunk **out);
