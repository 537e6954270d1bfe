/* The histograms of requests. User space adds up a bucket's parts. */
#pragma once

#include "bpf/sockets/connection.h"

/* So many CPUs count side by side without sharing a cache line. */
#define SLOT_LANES 8

/* A lookup in a hash map costs more than all the rest of counting, so these come first. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, BUCKET_SLOTS);
	__type(key, __u32);
	__type(value, struct bucket_slot);
} bucket_slots SEC(".maps");

/* Those whose slot is taken. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_BUCKETS);
	__type(key, struct bucket_key);
	__type(value, struct bucket);
} buckets SEC(".maps");

static const struct bucket blank_bucket;

/* The buckets of one histogram lie side by side. */
static __always_inline struct bucket *bucket_in_slot(const struct bucket_key *key)
{
	__u64 histogram = (__u64)key->route << 32 | key->outcome << 16 | key->internal << 8 |
			  bpf_get_smp_processor_id() % SLOT_LANES;
	__u64 tag = (mix(mix(key->window_ns ^ key->service) ^ histogram) + key->index) | 1ULL << 63;
	struct bucket_slot *slot =
		bpf_map_lookup_elem(&bucket_slots, &(__u32){ tag % BUCKET_SLOTS });

	if (!slot)
		return NULL;

	__u64 found = *(volatile __u64 *)&slot->tag;

	if (found)
		return found == tag ? &slot->bucket : NULL;
	/* Before Linux 5.18 arm64 can only add. Of two that race, one at most reads its own tag. */
	__sync_fetch_and_add(&slot->tag, tag);
	if (*(volatile __u64 *)&slot->tag != tag)
		return NULL;
	/* User space takes the key to be whole once it has its window. */
	slot->key = (struct bucket_key){ 0,          key->service, key->route,
					 key->index, key->outcome, key->internal };
	barrier();
	slot->key.window_ns = key->window_ns;
	return &slot->bucket;
}

/* NULL if there is no room for it. */
static __always_inline struct bucket *find_bucket(const struct bucket_key *key)
{
	struct bucket *bucket = bucket_in_slot(key) ?: bpf_map_lookup_elem(&buckets, key);

	if (bucket)
		return bucket;
	bpf_map_update_elem(&buckets, key, &blank_bucket, BPF_NOEXIST);
	return bpf_map_lookup_elem(&buckets, key);
}
