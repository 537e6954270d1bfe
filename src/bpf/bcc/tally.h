/*
 * Sums kept in the kernel, and taken by user space once an interval. Before including this, define
 * TALLY_COUNTERS, a struct of nothing but __u64, and TALLY_DENSE_COUNT, at least 1.
 */
#pragma once

#include "bpf/bcc/tool.h"

struct keyed_tally {
	TALLY_COUNTERS counters;
	struct tally_label label;
};

/* The fast kind: found by a small number, and each CPU has its own, so additions are plain. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2 * (TALLY_DENSE_COUNT));
	__type(key, __u32);
	__type(value, TALLY_COUNTERS);
} dense_tallies SEC(".maps");

/* Shared by all CPUs: add with tally_add(). */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TALLY_MAX_KEYS);
	__type(key, struct tally_key);
	__type(value, struct keyed_tally);
} keyed_tallies SEC(".maps");

static struct keyed_tally blank_tally;

static __always_inline TALLY_COUNTERS *dense_tally(__u32 id)
{
	__u32 index = 2 * id + tool_control.generation;

	return bpf_map_lookup_elem(&dense_tallies, &index);
}

/* NULL, counted as a loss, if there is no room for another key. */
static __always_inline struct keyed_tally *keyed_tally(struct tally_key key)
{
	key.generation = tool_control.generation;

	struct keyed_tally *tally = bpf_map_lookup_elem(&keyed_tallies, &key);

	if (tally)
		return tally;
	bpf_map_update_elem(&keyed_tallies, &key, &blank_tally, BPF_NOEXIST);
	tally = bpf_map_lookup_elem(&keyed_tallies, &key);
	if (!tally)
		count_loss(TOOL_LOSS_TALLIES_FULL);
	return tally;
}

static __always_inline void tally_add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

/* For a dense tally. */
static __always_inline void histogram_add(struct histogram *histogram, __u64 ns, __u64 unit_ns)
{
	histogram->slots[histogram_slot(ns / unit_ns)]++;
	histogram->total += ns;
}

/* For a keyed tally. */
static __always_inline void histogram_add_shared(struct histogram *histogram, __u64 ns,
						 __u64 unit_ns)
{
	tally_add(&histogram->slots[histogram_slot(ns / unit_ns)], 1);
	tally_add(&histogram->total, ns);
}
