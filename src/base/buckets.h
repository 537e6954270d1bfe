/* Ids sorted into numbered buckets, and sums by id, both in linear time. */
#pragma once

#include <stdint.h>

#include "base/map.h"

/* Zero-initialise it. */
struct buckets {
	uint32_t *ids;
	uint32_t *first; /* by bucket, with one more for the end */
};

struct id_list {
	uint32_t *ids;
	size_t count;
};

/* Puts each id below id_count into bucket_of[id], in order; bucket 0 stays empty. */
void buckets_fill(struct buckets *buckets, size_t bucket_count, const uint32_t *bucket_of,
		  size_t id_count);
void buckets_deinit(struct buckets *buckets);

static inline struct id_list buckets_get(const struct buckets *buckets, uint32_t bucket)
{
	return (struct id_list){ buckets->ids + buckets->first[bucket],
				 buckets->first[bucket + 1] - buckets->first[bucket] };
}

/* Sums by key, and keeps the heaviest: of equals, the first to get there. Zero-initialise it. */
struct tally {
	struct map sums;
	uint64_t best, best_sum;
};

void tally_add(struct tally *tally, uint64_t key, uint64_t amount);
void tally_deinit(struct tally *tally);
#define _cleanup_tally_ _cleanup_(tally_deinit)
