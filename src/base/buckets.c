#include "base/buckets.h"

#include "base/alloc.h"

void buckets_fill(struct buckets *buckets, size_t bucket_count, const uint32_t *bucket_of,
		  size_t id_count)
{
	uint32_t *first = xcalloc(bucket_count + 1, sizeof(*first));

	for (size_t id = 0; id < id_count; id++)
		first[bucket_of[id]] += bucket_of[id] != 0;
	for (size_t bucket = 1; bucket <= bucket_count; bucket++)
		first[bucket] += first[bucket - 1];
	buckets->ids = xcalloc(first[bucket_count] + 1, sizeof(*buckets->ids));
	/* Each entry is now its bucket's end; filling backwards moves it to the start. */
	for (size_t id = id_count; id--;)
		if (bucket_of[id])
			buckets->ids[--first[bucket_of[id]]] = id;
	buckets->first = first;
}

void buckets_deinit(struct buckets *buckets)
{
	free(take_ptr(&buckets->ids));
	free(take_ptr(&buckets->first));
}

void tally_add(struct tally *tally, uint64_t key, uint64_t amount)
{
	uint64_t sum = map_insert(&tally->sums, key)->value += amount;

	if (sum > tally->best_sum || tally->sums.count == 1) {
		tally->best = key;
		tally->best_sum = sum;
	}
}

void tally_deinit(struct tally *tally)
{
	map_deinit(&tally->sums);
	*tally = (struct tally){};
}
