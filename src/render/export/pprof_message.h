/* Builds pprof's message from samples. */
#pragma once

#include "profile/profile.h"

/* Names hold only letters, digits and '_'. */
struct pprof_type {
	const char *name, *unit;
};

struct pprof_options {
	struct pprof_type sample_type, period_type;
	uint64_t period; /* in the unit of period_type */
	uint64_t
		value_ns; /* the time that a value of 1 stands for: the period, for samples/count */
	uint64_t start_unix_ns, duration_ns;
	bool thread_labels; /* label samples with their comm, besides their kind */
	bool label_frames;  /* repeat the labels as root frames: "[kind lock]", "[thread NAME]" */
	/*
	 * 0 means no limit. To meet one, the lightest stacks become an "[other stacks]" sample for
	 * each kind, so the total stays. max_bytes is the size before compression.
	 */
	size_t max_samples, max_bytes;
};

/* Returns the message, not compressed, for the caller to free. A NULL comm is left out. */
uint8_t *pprof_pack(const struct profile *profile, const struct profile_sample *samples,
		    size_t sample_count, const struct pprof_options *options, size_t *size);
