/* Keeps the requests that stand for the others, and the requests and calls that explain those. */
#pragma once

#include "capture/reader/strata.h"

struct event_instant {
	uint64_t flow, time_ns;
};

struct request_sampler {
	struct capture *capture;
	struct detail *detail;
	struct strata probed, served;
	struct allowance probed_allowance, served_allowance, sequel_allowance, call_allowance;
	struct map keys;  /* of the served requests that stand for any */
	struct map owed;  /* by connection: how many of its next requests to keep */
	struct map pairs; /* a thread, a peer and an outcome: how many such calls there were */
	/* For probed requests. */
	VEC(struct event_instant) instants; /* of the kept events, in order */
	struct map histories;               /* by thread */
	struct arena arena;
};

/* `context_rows` bounds those of each table that only reach into the detail. */
void request_sampler_init(struct request_sampler *sampler, struct capture *capture,
			  struct detail *detail, uint64_t context_rows);
void request_sampler_deinit(struct request_sampler *sampler);

/* The visitors of the first scans. The context is the sampler. */
void probed_survey(void *context, uint32_t id, const union capture_row *row);
void served_survey(void *context, uint32_t id, const union capture_row *row);
void calls_survey(void *context, uint32_t id, const union capture_row *row);

/* Once the events are kept. Those of the second scans follow, in this order. */
void requests_index_events(struct request_sampler *sampler);
void probed_keep(void *context, uint32_t id, const union capture_row *row);
void served_keep(void *context, uint32_t id, const union capture_row *row);
void calls_keep(void *context, uint32_t id, const union capture_row *row);
