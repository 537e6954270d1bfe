/*
 * Which requests stand for the others. They are counted by stratum: those of one service, outcome
 * and octave of length within one period. The ones that start in the period's slice stand for a
 * stratum. Where they are too few, as for a rare kind or a burst, one drawn from all of it takes
 * the rest, if its time can be read in full. What is still left goes to the other periods of the
 * same kind. The slowest of each service stand for themselves.
 */
#pragma once

#include "capture/reader/detail.h"

/* What matters here of a request, from sockets or from probes. */
struct request_facts {
	struct time_span span;
	uint32_t id;
	uint32_t service; /* 0 for a probed one */
	uint8_t variety;  /* its outcome and whatever else must keep its count */
};

struct stratum {
	uint64_t key;
	uint32_t count, in_slice;
	uint32_t shared;     /* how many those in the slice stand for */
	uint32_t by_example; /* and how many the example does */
	struct request_facts example;
};

enum {
	SLOWEST_KEPT = 32
};

struct slowest {
	struct request_facts requests[SLOWEST_KEPT];
	size_t fastest; /* of these */
};

/* Zero-initialise it, and set the first. */
struct strata {
	struct detail *detail;
	struct map numbers; /* 1 + the index in `all` */
	VEC(struct stratum) all;
	struct map slowest; /* by service */
	struct map chosen; /* a request's id: how many it stands for, beside any share of a slice */
	struct map alone;  /* the ids of the slowest */
	struct arena arena;
};

/* In the first scan. */
void strata_count(struct strata *strata, const struct request_facts *request);
/* Between the scans, before detail_choose(). */
void strata_want_detail(struct strata *strata);
/* After it. At most about `unexplained` examples are kept whose time is not read in full. */
void strata_share_out(struct strata *strata, uint64_t unexplained);
/* In the second scan, once for each: how many it stands for, with itself. Mostly 0. */
uint32_t strata_weight(struct strata *strata, const struct request_facts *request);
void strata_deinit(struct strata *strata);
