/* The rows that come from sockets, since format 2. The conventions of rows.h hold. */
#pragma once

#include <stdint.h>

#include "base/thread_state.h"

/* An address that the target listens on. Sockets that share it by SO_REUSEPORT are one service. */
struct capture_service {
	uint32_t process;       /* the first that was seen to hold it; others may serve it too */
	uint32_t net_namespace; /* its inode number; 0 for a unix socket */
	uint8_t type;           /* RESOURCE_TCP or RESOURCE_UNIX */
	const char *listen;     /* "127.0.0.1:8000", "[::]:80", a path, or "@name" */
};

enum request_outcome {
	OUTCOME_ANSWERED,      /* only these have a latency, and belong in percentiles */
	OUTCOME_HUNG_UP,       /* the client left before the reply's end; timed until it left */
	OUTCOME_UNANSWERED,    /* the server closed without a reply; timed until then */
	OUTCOME_OPEN_AT_START, /* it arrived before the recording; timed from the window's start */
	OUTCOME_OPEN_AT_END,   /* timed until the window's end, even if also open at its start */
	/* The rest are turns of a connection that are not requests, and have no records. */
	OUTCOME_HANDSHAKE, /* of TLS or a database; a greeting's answer; a goodbye */
	OUTCOME_HTTP2,     /* from here on: why the connection cannot be split into requests */
	OUTCOME_PIPELINED, /* the client sent more before it had its reply */
	OUTCOME_STREAM,    /* one side does the talking, or HTTP was upgraded */
	OUTCOME_COUNT,
};

/*
 * One bucket of a histogram of every request, counted in the kernel. A request counts in the window
 * in which it ends, with all of its time; or in the next, if its reply might have gone on. Rows may
 * share a key: add them up.
 */
struct capture_bucket {
	/* The key. Durations are in [low_ns, high_ns), which is 1/16 of low_ns or 1024 ns wide. */
	uint64_t low_ns, high_ns;
	uint32_t service;
	uint32_t route;   /* a label such as "GET /users/{id}", with --routes */
	uint8_t outcome;  /* enum request_outcome */
	uint8_t internal; /* the client is a thread of the target */

	uint64_t count;
	uint64_t total_ns;
	uint64_t queued_ns;   /* the part of total_ns before the first read */
	uint64_t connections; /* those for which one of these was the first of its outcome */
};

/* Beside EVENT_CLIPPED_START and EVENT_CLIPPED_END. */
enum socket_flags {
	SOCKET_INTERNAL = 1 << 8, /* the other end is in the target */
	SOCKET_LEDGER = 1 << 9,   /* a request whose state_ns is filled in */
	SOCKET_FIRST = 1 << 10,   /* the first that was seen on its connection */
	SOCKET_TLS = 1 << 11,
	/* Its reply spoke shortly before the window's end. If it went on, the next window has a
	 * row. */
	SOCKET_PROVISIONAL = 1 << 12,
	/* A call that shares its connection with others: the answer may be one of theirs. */
	SOCKET_MULTIPLEXED = 1 << 13,
	/* A call that got no further than connect(), which took all of its time. */
	SOCKET_UNCONNECTED = 1 << 14,
};

enum {
	/* Another row stands for this one, which is there only to explain its neighbours. */
	CONTEXT_ONLY = -1
};

/*
 * A request, from the arrival of its first byte until the last byte of its reply was written.
 *
 * They are sampled by duration: weight_ns equals duration_ns at or above a threshold, and is the
 * threshold below. A row stands for weight_ns / duration_ns requests. duration_ns is never 0.
 *
 * The instants are offsets from start_ns, and none is above duration_ns. One that was never reached
 * equals duration_ns, and one before the window is 0.
 */
struct capture_socket_request {
	uint64_t start_ns, duration_ns, weight_ns;
	uint64_t earlier_ns;  /* with EVENT_CLIPPED_START: how long it was open before, if known */
	uint64_t read_ns;     /* instant of the first read: until then it was queued */
	uint64_t received_ns; /* instant at which its last piece arrived; 0 if it came in one */
	/*
	 * Where `reply_thread` is not `thread`: the instant at which it was woken for this request,
	 * or else sent its reply to the one before. Where neither is known, read_ns.
	 */
	uint64_t handover_ns;
	uint64_t reply_ns;   /* instant of the reply's first write */
	uint64_t stalled_ns; /* how long, between writes, the reply lay in a full socket */
	/* With SOCKET_LEDGER: of `thread`, which also replied. They sum to duration - read_ns. */
	uint64_t state_ns[STATE_COUNT];
	uint64_t task, reply_task; /* as an event's `task`, or 0 */
	uint64_t connection;       /* equal for the requests of one connection */
	uint64_t key;              /* never 0; equal to that of the client's call */
	uint64_t request_bytes, reply_bytes;
	uint32_t service;
	uint32_t route;
	uint32_t thread;       /* made the first read; 0 if nobody did */
	uint32_t reply_thread; /* made the first write; 0 if nobody in the target did */
	/* No column: how many more rows it stands for after capture_load_within(), or CONTEXT_ONLY.
	 */
	int32_t left_out;
	uint16_t flags;
	uint8_t outcome; /* at most OUTCOME_OPEN_AT_END */
};

/*
 * The mirror image on an outbound socket: from when its first write returned until the last read of
 * the answer. So the peer's request may start a little before it.
 *
 * Sampled as requests are, and by the same draw from `key`: of a call and the peer's request, the
 * longer has a row whenever the shorter has. Instants are as for a request.
 */
struct capture_socket_call {
	uint64_t start_ns, duration_ns, weight_ns;
	uint64_t earlier_ns;
	uint64_t connect_ns;  /* how long connect() took, before the first call of a connection */
	uint64_t answer_ns;   /* instant at which the answer's first byte arrived */
	uint64_t received_ns; /* and its last piece; from then on the answer lay unread */
	uint64_t stalled_ns;  /* how long, between writes, the call lay in a full socket */
	uint64_t task, read_task;
	uint64_t connection;
	uint64_t key;
	/*
	 * The key of the request that the thread worked for, or 0: the one that it last read, or
	 * whose call it last read the answer of, or that it was woken for when it had none. That
	 * request may have no row. For an event loop it can be wrong.
	 */
	uint64_t parent_key;
	uint32_t peer;        /* a resource; its `name` is the address that was called */
	uint32_t thread;      /* made the first write */
	uint32_t read_thread; /* made the last read; 0 if nobody in the target did */
	uint32_t retransmits; /* segments that our end sent again */
	uint16_t flags;
	uint8_t outcome; /* HUNG_UP: we gave up. UNANSWERED: the peer closed */
};
