/* Reads the histograms of bpf/sockets/buckets.h, in which a bucket may have several parts. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "bpf/sockets/shared.h"

/* Zero-initialise it. */
struct request_buckets {
	struct bucket_slot *slots;
	int others_fd;
};

struct error *request_buckets_init(struct request_buckets *buckets, const struct bpf_map *slots,
				   const struct bpf_map *others);
void request_buckets_deinit(struct request_buckets *buckets);

typedef void bucket_handler(void *context, const struct bucket_key *key,
			    const struct bucket *bucket);
/* Gives each of the window that began at window_ns, once. With `last`, also forgets them. */
void request_buckets_read(struct request_buckets *buckets, uint64_t window_ns, bool last,
			  bucket_handler *handler, void *context);
