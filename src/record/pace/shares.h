/*
 * Divides the budget of records fairly: among services, and within each among its processes' waits
 * and on-CPU samples. Whoever wants less than an equal part gets all of it, and the others split
 * the rest. Processes that come and go too fast to be steered have one share for each service.
 */
#pragma once

#include "base/map.h"
#include "bpf/events.h"
#include "record/pace/governor.h"

enum claim_kind {
	CLAIM_WAITS,
	CLAIM_SAMPLES,
	CLAIM_KIND_COUNT,
};

struct claim {
	struct governor governor;
	double records; /* in this step */
	uint32_t shift;
};

/* A process has one while it is young, sends records or is raised. */
struct share {
	uint64_t key; /* its process_key; or `service`, for the young processes there */
	uint64_t service;
	uint64_t start_ns; /* 0 for the latter */
	struct claim claims[CLAIM_KIND_COUNT];
	struct share_shifts published; /* the caller's: what the kernel side has */
};

/* Zero-initialise it, and set max_rate. */
struct shares {
	uint64_t max_rate;       /* records a second */
	uint64_t young_since_ns; /* a process that began later is young */
	struct map by_key;
};

void shares_deinit(struct shares *shares);

/* Takes note of a process that is young, and returns its share; or NULL for an older one. */
const struct share *shares_meet(struct shares *shares, const struct identity *thread);
/* `shift` is the one that the record was chosen under. */
void shares_count(struct shares *shares, const struct identity *thread, enum claim_kind kind,
		  uint32_t shift);
/* Chooses each claim's shift. All waits were recorded with `least_shift` or more. */
void shares_steer(struct shares *shares, uint64_t now_ns, uint64_t elapsed_ns,
		  uint32_t least_shift);

static inline struct share_shifts share_own_shifts(const struct share *share)
{
	return (struct share_shifts){ share->claims[CLAIM_WAITS].shift,
				      share->claims[CLAIM_SAMPLES].shift };
}

/* What holds for the process: for a young one, the higher of its own and its service's. */
struct share_shifts shares_in_force(const struct shares *shares, const struct share *share);
