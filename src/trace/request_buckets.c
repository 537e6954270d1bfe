#include "trace/request_buckets.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/intern.h"
#include "trace/loader.h"

#define SLOTS_SIZE (BUCKET_SLOTS * sizeof(struct bucket_slot))

struct error *request_buckets_init(struct request_buckets *buckets, const struct bpf_map *slots,
				   const struct bpf_map *others)
{
	void *mapped =
		mmap(NULL, SLOTS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(slots), 0);

	if (mapped == MAP_FAILED)
		return loader_error(errno, "map the histograms of requests");
	*buckets = (struct request_buckets){ mapped, bpf_map__fd(others) };
	return NULL;
}

void request_buckets_deinit(struct request_buckets *buckets)
{
	if (buckets->slots)
		munmap(take_ptr(&buckets->slots), SLOTS_SIZE);
}

struct bucket_sum {
	struct bucket_key key;
	struct bucket bucket;
};

struct bucket_sums {
	struct intern numbers;
	VEC(struct bucket_sum) all;
};

static void add_part(struct bucket_sums *sums, const struct bucket_key *key,
		     const struct bucket *part)
{
	uint32_t number = intern_bytes(&sums->numbers, key, sizeof(*key));

	if (number > sums->all.count)
		vec_push(&sums->all, { .key = *key });

	struct bucket *sum = &sums->all.items[number - 1].bucket;

	sum->count += part->count;
	sum->total_ns += part->total_ns;
	sum->queued_ns += part->queued_ns;
	sum->connections += part->connections;
}

static void add_slots(struct bucket_sums *sums, struct bucket_slot *slots, uint64_t window_ns,
		      bool last)
{
	for (struct bucket_slot *slot = slots; slot < slots + BUCKET_SLOTS; slot++) {
		uint64_t own_window_ns = __atomic_load_n(&slot->key.window_ns, __ATOMIC_ACQUIRE);

		if (!own_window_ns || own_window_ns > window_ns || !slot->bucket.count)
			continue;
		add_part(sums, &slot->key, &slot->bucket);
		if (!last)
			continue;
		slot->key = (struct bucket_key){};
		slot->bucket = (struct bucket){};
		__atomic_store_n(&slot->tag, 0, __ATOMIC_RELEASE);
	}
}

static void add_map(struct bucket_sums *sums, int fd, uint64_t window_ns, bool last)
{
	_cleanup_vec_ VEC(struct bucket_key) keys = {};
	struct bucket_key key;
	struct bucket bucket;

	for (const void *previous = NULL; !bpf_map_get_next_key(fd, previous, &key);
	     previous = &key)
		if (key.window_ns <= window_ns)
			vec_push(&keys, key);
	vec_for_each(each, &keys) {
		if (!bpf_map_lookup_elem(fd, each, &bucket))
			add_part(sums, each, &bucket);
		if (last)
			bpf_map_delete_elem(fd, each);
	}
}

void request_buckets_read(struct request_buckets *buckets, uint64_t window_ns, bool last,
			  bucket_handler *handler, void *context)
{
	struct bucket_sums sums = {};

	add_slots(&sums, buckets->slots, window_ns, last);
	add_map(&sums, buckets->others_fd, window_ns, last);
	vec_for_each(sum, &sums.all)
		handler(context, &sum->key, &sum->bucket);
	intern_deinit(&sums.numbers);
	vec_deinit(&sums.all);
}
