/* Time summed by stack. */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "base/wait_kind.h"
#include "capture/capture.h"

/* The values of --kind. */
enum profile_kind {
	PROFILE_WALL,
	PROFILE_CPU,
	PROFILE_OFFCPU, /* blocked time only */
	PROFILE_WAKEUP, /* blocked time, under the waker's stack */
	PROFILE_TASK,
	PROFILE_REQUEST, /* the time that requests waited for */
	PROFILE_KIND_COUNT,
};

struct profile_sample {
	const char *comm;                  /* raw text, never empty */
	uint32_t user_stack, kernel_stack; /* ids in the capture */
	const char *marker; /* a last frame that is no code, such as "[idle]", or NULL */
	enum wait_kind kind;
	bool idle;
	uint64_t weight_ns;
};

typedef VEC(struct profile_sample) profile_samples;

/*
 * Adds the sample, or only its weight if an equal one is there. `keys` starts empty.
 * Returns 1 + its index.
 */
uint32_t profile_samples_add(profile_samples *samples, struct intern *keys,
			     const struct profile_sample *sample);
/* Heaviest first. */
void profile_samples_sort(profile_samples *samples);

struct profile {
	const struct capture *capture;
	profile_samples samples; /* heaviest first */
	uint64_t total_ns;
	enum profile_kind kind;
	struct intern text; /* owns the markers that name a thread */
};
