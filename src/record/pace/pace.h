/* Decides how many waits get a record. docs/architecture.md gives the reasons, under Sampling. */
#pragma once

#include "bpf/events.h"
#include "record/pace/governor.h"
#include "record/pace/headroom.h"

struct pace {
	struct governor all;   /* steers the threshold */
	struct governor brief; /* steers the stretch of shorter waits, on busy CPUs */
	struct headroom headroom;
	uint64_t since_ns;
	/* Waits for a lock that all of a runtime's threads need: since then, and as a share of
	 * time. */
	uint64_t runtime_lock_ns;
	double runtime_lock_share;
	uint32_t most_stretch_shift; /* so far */
	bool cpus_were_busy;
	bool spare_cpus;
};

/* With `spare_cpus`, busy CPUs or a contended runtime make samples of short waits sparser. */
void pace_init(struct pace *pace, uint64_t max_rate, bool spare_cpus);
void pace_deinit(struct pace *pace);
/* For each wait and on-CPU sample. */
void pace_count(struct pace *pace, const struct stack_record *record);
void pace_steer(struct pace *pace, uint64_t now_ns, volatile struct recorder_control *control);
