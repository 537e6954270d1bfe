/*
 * Reads a BPF ring buffer. libbpf's reader maps all of it twice, so that a ring of 32 MiB adds 64
 * to our resident size. It also goes on for as long as records come, so a busy target could hold
 * off the end of a window. `make bench ONLY=ring` measures both.
 *
 * One thread reads. While that one is held up, another may move the records to a backlog.
 */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>

#include "base/error.h"
#include "bpf/events.h"

/* The size of a ring's backlog at most, in sizes of the ring. */
#define RING_BACKLOG_FACTOR 8
/* And of those that share `backlogs_size`: the host's memory is the traced program's too. */
#define MAX_BACKLOGS_SIZE (384UL << 20)

/* A record is valid only during the call. */
typedef void record_handler(void *context, const struct record_header *record);

/* Zero-initialise it. A position counts the bytes that have gone through the ring. */
struct ring {
	unsigned long *consumed;
	const unsigned long *produced; /* the data begins a page above it */
	const char *data;
	size_t size, mapped_size;
	size_t *backlogs_size; /* may be NULL */

	pthread_mutex_t lock;            /* for *consumed and the next two */
	unsigned long position;          /* of the reader: the backlog reaches up to *consumed */
	struct ring_batch *first, *last; /* the backlog */
	struct record_header *next;      /* a copy of the record before `position` */
	unsigned long handled; /* short of `position` while `next` is still to be handled */
};

/* No record may be larger than `max_record_size`. */
struct error *ring_init(struct ring *ring, const struct bpf_map *map, size_t max_record_size);
void ring_deinit(struct ring *ring);

/* Reads what was in the ring at the call, up to a record that another CPU is still writing. */
void ring_read(struct ring *ring, record_handler *handler, void *context);
/*
 * Likewise for up to MAX_STACK_RINGS, in the order of sent_ns. A record that was sent whole before
 * another was begun comes first, whichever rings they took.
 */
void rings_read_merged(struct ring *rings, size_t count, record_handler *handler, void *context);

/* For any thread. Empties the ring into its backlog, if it is filling up and that has room. */
void ring_spill(struct ring *ring);
