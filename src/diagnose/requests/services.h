/* For each set of requests: its latencies, and where the mean, the median and the tail went. */
#pragma once

#include "diagnose/requests/causes.h"
#include "model/latencies.h"

/* All the requests of a view. */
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

/* The state of a thread whose time is of this kind. */
enum thread_state state_of_kind(enum wait_kind kind);

struct request_group {
	struct id_list ids;
	uint64_t count, total_ns, mean_ns; /* of the requests that those stand for */
	uint64_t state_ns[STATE_COUNT];
	bool estimated; /* the states come from the causes, and not from a thread's ledger */
	cause_vec causes;
};

/* The whole requests of one function, route, or query without its literals. */
struct label_times {
	const char *text;
	uint64_t count, total_ns, p50_ns, p99_ns, max_ns;
};

struct service_report {
	struct request_scope scope;
	struct latencies latencies;
	request_ids answered, unfinished; /* fastest first, without long polls */
	uint64_t long_poll_count, long_poll_ns;
	uint64_t stuck;  /* see service_losses_init() */
	uint64_t nested; /* probed calls within another, which are no requests of their own */
	/* All answered; p40 to p60; and p99 and above, whose causes rank by their excess. */
	struct request_group all, median, tail;
	VEC(struct request_group) slowest; /* of one each, unfinished ones too */
	VEC(struct label_times) labels;    /* by their total time */
};

void service_report_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope, size_t slowest_count);
/*
 * Fills only `all`, and counts the requests that are stuck as if they had been answered when they
 * were last seen. With none of those, the causes equal service_report_init()'s.
 */
void service_losses_init(struct service_report *report, struct traffic *traffic,
			 struct request_scope scope);
void service_report_deinit(struct service_report *report);
