/* The part of triage that needs BPF. What fails is noted as missing, and the rest goes on. */
#pragma once

#include "bcc/collector.h"
#include "capture/capture.h"
#include "triage/figures.h"

enum traced_part {
	PART_LATENCY,
	PART_LENGTH,
	PART_INTERRUPTS,
	PART_CHURN,
	PART_SYSCALLS,
	PART_COUNT,
};

/* Zero-initialise it. */
struct traced {
	struct collector collectors[PART_COUNT];
	uint64_t start_ns[PART_COUNT]; /* 0 for one that did not start */
	uint64_t end_ns;
};

void traced_start(struct traced *traced, const struct target *target, struct figures *figures);
void traced_stop(struct traced *traced);
/* After the figures from /proc are in. */
void traced_read(struct traced *traced, struct figures *figures);
void traced_deinit(struct traced *traced);

/* Adds the hottest stacks of a recording. */
void traced_add_stacks(const struct capture *capture, struct figures *figures);
/* Notes that `what` is missing, and destroys the error. */
void note_missing(struct figures *figures, const char *what, struct error *error);
/* Notes that the figures of `what` leave out so many events. */
void note_incomplete(struct figures *figures, const char *what, uint64_t lost_events);
