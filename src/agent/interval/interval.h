/* A chunk, judged and split into services. Only one thread at a time may use it. */
#pragma once

#include "agent/interval/chunk.h"
#include "agent/interval/service.h"
#include "diagnose/rank/diagnosis.h"

/* An address that had traffic. */
struct listener {
	uint32_t id;      /* in capture->services; so it is a request_scope's `service` */
	uint32_t service; /* in services.all */
};

struct interval {
	struct chunk *chunk;
	struct view_options options;
	struct view *view;
	struct services services;
	struct traffic *traffic;        /* NULL without any requests */
	VEC(struct listener) listeners; /* in the order of traffic_services() */
};

/* Takes a share of the chunk. `options` may be NULL, for all of it. `pod_logs`: see service.h. */
struct error *interval_create(struct chunk *chunk, const struct view_options *options,
			      const char *pod_logs, struct interval **out);
void interval_destroy(struct interval *interval);
DEFINE_CLEANUP(struct interval *, interval_destroy)

/* The id of the service's first listener, which stands for it; or 0. */
uint32_t interval_main_listener(const struct interval *interval, uint32_t service);
/*
 * A report's diagnosis of the threads that `threads` marks, by thread id. Unless `listener` is 0
 * or has too few requests, those rank it, and ->requests->report has their latencies and causes.
 * Borrows the interval; free it with diagnosis_destroy().
 */
struct findings *interval_diagnose_threads(const struct interval *interval, const bool *threads,
					   uint32_t listener);
/* The same for a service's threads and its main listener. */
struct findings *interval_diagnose(const struct interval *interval, uint32_t service);
