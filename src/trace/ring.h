/*
 * Reads a BPF ring buffer. libbpf's reader maps all of it twice, so that a ring of 32 MiB adds 64
 * to our resident size. It also goes on for as long as records come, so a busy target could hold
 * off the end of a window. `make bench ONLY=ring` measures both.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "bpf/events.h"

/* A record is valid only during the call. */
typedef void record_handler(void *context, const struct record_header *record);

/* Zero-initialise it. */
struct ring {
	unsigned long *consumed;
	const unsigned long *produced; /* the data begins a page above it */
	size_t size, mapped_size;
};

/* No record may be larger than `max_record_size`. */
struct error *ring_init(struct ring *ring, const struct bpf_map *map, size_t max_record_size);
void ring_deinit(struct ring *ring);

/* Reads what was in the ring at the call, up to a record that another CPU is still writing. */
void ring_read(struct ring *ring, record_handler *handler, void *context);
