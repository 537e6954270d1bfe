/* Where the HTTP thread meets the others: the latest metrics, and the requests for profiles. */
#pragma once

#include <pthread.h>

#include "agent/common/encoded_profile.h"
#include "agent/interval/service.h"

enum {
	MAX_PROFILE_REQUESTS = 16
};

/* A request for the profile of some coming seconds. */
struct profile_request {
	uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
	struct encoding_options options;
	bool show_idle;
	char *labels[LABEL_COUNT]; /* what a service must have, or NULL */
	void *http;                /* the HTTP thread's own */

	bool taken; /* by the thread that builds its profile */
	bool done;
	struct encoded_profile profile;
	struct error *error;
};

void profile_request_destroy(struct profile_request *request);
DEFINE_CLEANUP(struct profile_request *, profile_request_destroy)

struct mailbox {
	pthread_mutex_t mutex;
	char *metrics;
	VEC(struct profile_request *) requests;
	int done_fd; /* an eventfd, written when a request is done */
};

struct error *mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);

/* Takes the text over. */
void mailbox_post_metrics(struct mailbox *mailbox, char *text);
void mailbox_write_metrics(struct mailbox *mailbox, FILE *out);

/* Starts the request's time now, and takes it over; or returns false if there are too many. */
bool mailbox_submit(struct mailbox *mailbox, struct profile_request *request, uint64_t duration_ns);
/* The first end of a request after that time, or UINT64_MAX. */
uint64_t mailbox_next_end_ns(struct mailbox *mailbox, uint64_t after_ns);
/* The earliest instant that a request needs, or UINT64_MAX. */
uint64_t mailbox_earliest_start_ns(struct mailbox *mailbox);
/* A waiting request that ends by then, or NULL. The caller alone may write to it. */
struct profile_request *mailbox_next_due(struct mailbox *mailbox, uint64_t until_ns);
void mailbox_mark_done(struct mailbox *mailbox, struct profile_request *request);
/* Gives the caller a request that passes the test, or any if there is no test; or NULL. */
struct profile_request *mailbox_withdraw(struct mailbox *mailbox,
					 bool (*is_wanted)(const struct profile_request *));
