/* Decides how many waits and samples get a record: see Sampling in docs/architecture.md. */
#pragma once

#include "record/pace/headroom.h"
#include "record/pace/shares.h"
#include "trace/tracer.h"

struct pace {
	struct shares shares;  /* steer each process's threshold and on-CPU period */
	struct governor brief; /* steers the stretch of shorter waits, on busy CPUs */
	struct headroom headroom;
	uint64_t since_ns, records; /* of this step */
	/* Waits for a lock that all of a runtime's threads need: since then, and as a share of
	 * time. */
	uint64_t runtime_lock_ns;
	double runtime_lock_share;
	uint32_t most_stretch_shift; /* so far */
	bool any_threshold_raised;
	bool cpus_were_busy;
	bool spare_cpus;
};

/* With `spare_cpus`, busy CPUs or a contended runtime make samples of short waits sparser. */
void pace_init(struct pace *pace, uint64_t max_rate, bool spare_cpus);
void pace_deinit(struct pace *pace);
void pace_start(struct pace *pace, uint64_t now_ns);
/* For each wait and on-CPU sample. */
void pace_count(struct pace *pace, const struct stack_record *record);
/* The records up to `counted_ns` have been counted. Returns whether a step was due. */
bool pace_steer(struct pace *pace, uint64_t counted_ns, struct tracer *tracer);
/* The part of a step that spaces the samples of short waits. Returns the shift to go on with. */
uint32_t pace_steer_stretch(struct pace *pace, uint64_t elapsed_ns, uint32_t shift);
