/* The requests that a view shows, sorted by service. */
#pragma once

#include "diagnose/requests/causes.h"
#include "model/latencies.h"

struct traffic {
	const struct view *view;
	struct request_model *model;
	struct cause_context context;
	bool *long_polls;                   /* by request */
	struct buckets requests, histogram; /* by 1 + the service; those that the view shows */
};

/* Whether --request was given, even if none came. */
bool requests_were_probed(const struct capture *capture);
/* Whether there is that, or a listening socket. */
bool requests_were_traced(const struct capture *capture);

/* Borrows the view. */
struct traffic *traffic_create(const struct view *view);
void traffic_destroy(struct traffic *traffic);
DEFINE_CLEANUP(struct traffic *, traffic_destroy)

/* The requests that stand for the whole target: those of --request, or else those from outside. */
struct request_scope traffic_main_scope(const struct traffic *traffic);

struct busy_service {
	double ns;
	uint32_t id;
	bool outside; /* some of its clients are not in the target */
};

typedef VEC(struct busy_service) busy_services;

struct busy_service traffic_weigh(const struct traffic *traffic, uint32_t id);
/* Those with any traffic: first those that are called from outside, and of them the busiest. */
busy_services traffic_services(const struct traffic *traffic);

typedef VEC(uint32_t) request_ids;

/* Adds the scope's requests that the view shows, with any outcome. */
void traffic_list(const struct traffic *traffic, struct request_scope scope, request_ids *ids);
/* Likewise, the rows of its histogram in the capture's `buckets`. */
void traffic_list_buckets(const struct traffic *traffic, struct request_scope scope,
			  request_ids *ids);
