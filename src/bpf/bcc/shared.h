/* What the tools' BPF programs share with src/bcc/collector.c. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "bpf/target_filter.h"

enum tool_loss {
	TOOL_LOSS_RING_FULL,
	TOOL_LOSS_TALLIES_FULL,
	TOOL_LOSS_NO_MEMORY,
	TOOL_LOSS_UNSEEN,
	TOOL_LOSS_SKIPPED, /* counted by the kernel, not by the programs */
	TOOL_LOSS_COUNT,
};

struct tool_control {
	/* 0 or 1. Programs add to the tallies of this one while user space empties the other. */
	__u32 generation;
	__u64 losses[TOOL_LOSS_COUNT];
};

#define TALLY_MAX_KEYS 10240
#define TALLY_NAME_SIZE 64

struct tally_key {
	__u32 generation;
	__u32 id;
	__u64 detail[2];
};

/* Follows the counters of a keyed tally. */
struct tally_label {
	char comm[COMM_SIZE];
	char name[TALLY_NAME_SIZE];
};

#define HISTOGRAM_SLOTS 64

/* In a log2 histogram, slot 0 counts 0 and 1, and slot N counts 2^N to 2^(N+1) - 1. */
struct histogram {
	__u64 slots[HISTOGRAM_SLOTS];
	__u64 total; /* of the values; for times, in nanoseconds whatever the slots' unit */
};

/* Keeps the compiler from reasoning away what the verifier needs to see. */
#ifdef __bpf__
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#else
#define OPAQUE(variable) ((void)0)
#endif

static inline __attribute__((always_inline)) __u32 histogram_slot(__u64 value)
{
	__u64 slot = 0;

	/* Without a branch, so that the verifier has one path to follow. */
	for (__u64 width = 32; width; width /= 2) {
		__u64 high = -(value >> width);

		OPAQUE(high);

		__u64 shift = (high >> 63) * width;

		value >>= shift;
		slot += shift;
	}
	OPAQUE(slot);
	return slot % HISTOGRAM_SLOTS;
}

/* The head of an event about a task. */
struct task_event {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u32 pid, tid;
	char comm[COMM_SIZE];
};
