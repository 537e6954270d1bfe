/*
 * Outside the detail, like events are merged into samples, as if the recorder's threshold had been
 * higher there. One of them is drawn by weight and takes the weight of all, so no sum changes.
 * Events that are long, or of a rare kind, stay as they are.
 */
#pragma once

#include "capture/reader/detail.h"

enum {
	OCTAVES = 61
};

/* Events of one thread, stack, resource and ending, and whole waits also of about one length. */
struct event_kind {
	struct time_span longest;
	uint32_t longest_id, count;
	uint32_t open; /* the kept event that takes in the next, or 0 */
	bool whole_waits;
};

/* Zero-initialise it, and set the first two. */
struct event_sampler {
	struct capture *capture;
	struct detail *detail;
	struct map numbers; /* 1 + the index in `kinds` */
	VEC(struct event_kind) kinds;
	uint64_t counts[OCTAVES]; /* by the octave of the weight */
	double weights_ns[OCTAVES];
	uint64_t threshold_ns; /* a sample is complete at this weight */
	uint64_t quota;        /* each kind keeps at least about so many */
	struct allowance allowance;
};

/* The visitors of the first and the second scan. The context is the sampler. */
void events_survey(void *context, uint32_t id, const union capture_row *row);
void events_keep(void *context, uint32_t id, const union capture_row *row);
/* Between the scans. Outside the detail, about `rows` events will be kept. */
void events_plan(struct event_sampler *sampler, uint64_t rows);
void event_sampler_deinit(struct event_sampler *sampler);

static inline unsigned int octave_of(uint64_t ns)
{
	return ns ? 64 - __builtin_clzll(ns) : 0;
}
