/* Why the slow requests were slow: their time and findings, beside those of the median. */
#pragma once

#include "diagnose/request_blocker.h"
#include "diagnose/request_times.h"

/* What a finding means for one request of its group, on average. */
struct request_part {
	uint64_t each_ns;
	uint64_t other_ns; /* the same time in the median, for the tail; and the other way round */
	struct blocker blocker; /* of its longest wait */
};

struct request_group {
	struct id_list ids;
	uint64_t total_ns, state_ns[STATE_COUNT];
	bool estimated; /* the states come from samples, as a task has no ledger */
	struct findings *findings;
	struct request_part *parts; /* as findings->ranked */
};

/* The whole requests of one function, or of one query without its literals. */
struct request_label {
	const char *text;
	uint64_t count, total_ns, p50_ns, p99_ns, max_ns;
};

struct requests {
	struct request_times times;
	/* The middle fifth; and p99 and above, whose findings rank by their excess over it. */
	struct request_group median, tail;
	VEC(struct request_group) slowest; /* of one each, clipped ones too */
	VEC(struct request_label) labels;  /* by their total time */
};

/* Whether requests were timed, even if none came. */
bool requests_were_timed(const struct capture *capture);
/* Borrows the view. */
void requests_init(struct requests *requests, const struct view *view, size_t slowest_count);
void requests_deinit(struct requests *requests);

/* The states of one request: its ledger's, or an estimate from a task's samples. */
void request_split(const struct view *view, uint32_t id, uint64_t state_ns[STATE_COUNT]);
