/*
 * Requests and calls, whether sockets or probes saw them, and what each request was waiting for
 * from its start to its end. All times are instants of the window.
 */
#pragma once

#include "model/flows.h"

struct request {
	uint64_t start_ns, read_ns, received_ns, handover_ns, reply_ns, end_ns;
	uint64_t stalled_ns;
	uint64_t connection, task;
	double count; /* how many requests it stands for */
	/* How many rows of the file: 1 unless the reader took a sample, and then perhaps none. */
	uint32_t rows;
	uint32_t row; /* in socket_requests, or in requests if it has no service */
	uint32_t service, label;
	uint32_t thread; /* that read it; if none did, one that reads for its service */
	uint32_t flow, reply_flow;
	/* A later request whose reading came just before this one's reply, on the same flow. */
	uint32_t released_by;
	uint8_t outcome; /* enum request_outcome */
	bool internal;
	bool stuck; /* it has no reply, and `reply_flow` is a thread that is stuck */
};

struct call {
	uint64_t start_ns; /* of connect(), where it had to connect first */
	uint64_t sent_ns, answered_ns, read_ns;
	uint32_t row; /* in socket_calls */
	uint32_t flow, read_flow;
	uint32_t request;      /* that it was made for, or 0 */
	uint32_t after;        /* the call whose connection it had waited for, or 0 */
	uint32_t peer_request; /* what it is to the peer, or 0 */
};

enum phase_type {
	PHASE_QUEUED,   /* unread; `id` is the thread that will read it */
	PHASE_CLIENT,   /* the reply lies in a full socket; `id` is the flow that writes it */
	PHASE_CALL,     /* `id` is the call that holds it up */
	PHASE_POOL,     /* `id` is its call, which waits for a connection */
	PHASE_WORKER,   /* `id` is the flow that will serve it, and is busy with others */
	PHASE_HANDOVER, /* `id` is the flow that will serve it, and has not been woken yet */
	PHASE_OWN,      /* `id` is the flow that works for it */
	PHASE_SHARED,   /* `id` is its flow, which has turned to another request since */
};

struct phase {
	uint64_t from_ns, to_ns;
	uint32_t owner; /* a request; or a flow, for the calls that it awaits */
	uint32_t id;
	uint8_t type;
	bool uploading; /* some of the request has yet to arrive */
};

struct phase_list {
	const struct phase *items;
	size_t count;
};

typedef VEC(struct phase) phase_vec;

enum mark_type {
	MARK_READ,
	MARK_HANDOVER,
	MARK_ANSWER,
	MARK_CALL,
	MARK_REPLY,
};

/* An instant at which a flow was seen to work for a request. */
struct mark {
	uint64_t time_ns;
	uint32_t flow;
	uint32_t id; /* a call for MARK_CALL and MARK_ANSWER, and else a request */
	uint8_t type;
};

/* The threads of a service that each serve one request at a time. An event loop has none. */
struct workers {
	VEC(uint32_t) threads;
	double busy;         /* the share of their time, from the first request to the last */
	double queue_length; /* how many requests were unread, on average */
};

/* Requests and calls count from 1. */
struct request_model {
	const struct model *facts;
	struct flows flows;
	VEC(struct request) requests;
	VEC(struct call) calls;
	VEC(struct mark) marks;  /* by flow, then by time */
	phase_vec phases;        /* by request, then by time */
	phase_vec awaited;       /* by flow, then by time */
	struct workers *workers; /* by service */
	struct map answer_ns;    /* by peer: the mean time of its calls without retransmits */
};

/* Borrows `facts`. */
struct request_model *request_model_create(const struct model *facts);
void request_model_destroy(struct request_model *model);

static inline uint64_t request_duration_ns(const struct request *request)
{
	return request->end_ns - request->start_ns;
}

/* How many it stands for among its neighbours in time: without the rows that the reader left out.
 */
static inline double request_local_count(const struct request *request)
{
	return request->rows ? request->count / request->rows : 1;
}

static inline uint32_t mark_request(const struct request_model *model, const struct mark *mark)
{
	return mark->type == MARK_CALL || mark->type == MARK_ANSWER
		       ? model->calls.items[mark->id].request
		       : mark->id;
}

/* The open request that the flow was last seen to work for, or 0. */
uint32_t request_of_flow(const struct request_model *model, uint32_t flow, uint64_t time_ns);
/* Its function, query or route, or "". Raw text. */
const char *request_label(const struct request_model *model, const struct request *request);
