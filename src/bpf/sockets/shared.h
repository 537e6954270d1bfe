/* What the socket programs and user space say to each other. Times are CLOCK_MONOTONIC. */
#pragma once

#include "bpf/events.h"

#define MAX_CONNECTIONS (1 << 18)
#define MAX_ENDPOINTS 4096
#define MAX_BUCKETS (1 << 16)
#define BUCKET_SLOTS 4096
#define MAX_ROUTES 4096
#define MAX_SERVICE_ROUTES 100
#define SOCKET_RING_SIZE (2 << 20)
#define UNIX_PATH_SIZE 108
#define ROUTE_SIZE 128
/* In place of a route's id, once its service has too many. */
#define ROUTE_OTHER 1

/* Turns this long always get a record, until the rate of records raises the threshold. */
#define TURN_THRESHOLD_NS 16384ULL
#define TURN_MAX_SHIFT 20

/* Where a system call has the bytes that it moves. */
enum buffer_place {
	BUFFER_NONE,
	BUFFER_PLAIN,   /* its second argument points to them */
	BUFFER_VECTOR,  /* to a struct iovec */
	BUFFER_MESSAGE, /* to a struct msghdr */
	BUFFER_SPLICED, /* they never reach user space */
};

/* Fixed before the programs load. */
struct socket_settings {
	__u64 tick_ns;
	__u32 control_offset; /* of struct recorder_control among the recorder's globals */
	__u32 burst;          /* this many records double the threshold, unless user space looks */
	bool routes;
	__u8 buffer_places[MAX_SYSCALLS];
};

enum socket_loss {
	SOCKET_LOSS_CONNECTION,
	SOCKET_LOSS_BUCKET,
	SOCKET_LOSS_RECORD,
	SOCKET_LOSS_COUNT,
};

enum scan {
	SCAN_LISTENERS, /* the target's descriptors, once for each of these two */
	SCAN_ESTABLISHED,
	SCAN_CLOSED, /* the connections: forgets those that are gone */
	SCAN_CUT,    /* and also counts what is open at the window's end */
};

/* What an endpoint has used. Now and then two share one, which only makes their limits tighter. */
struct endpoint_budget {
	__u64 since_ns;
	__u32 records, threshold_shift;
	__u32 routes;
};

struct socket_control {
	__u64 first_start_ns; /* of the first window */
	__u64 records;        /* since the threshold last rose, or user space looked */
	__u64 unix_connections;
	__u64 missed_reads;
	__u32 quiet_records; /* by endpoints' own thresholds, since user space looked */
	__u32 threshold_shift;
	__u32 scan;
	struct loss_counter losses[SOCKET_LOSS_COUNT];
	struct endpoint_budget budgets[MAX_ENDPOINTS];
};

LEDGER_INLINE __u32 budget_index(__u64 endpoint)
{
	return (endpoint >> 48) % MAX_ENDPOINTS;
}

/* An address that the target listens on, or calls. */
struct endpoint {
	__u64 holder, reader; /* process keys: the first to hold it, and the last to read from it */
	__u32 net_namespace;
	__u32 peer_pid;
	__u16 family, port;
	__u32 path_size;
	__u8 address[UNIX_PATH_SIZE]; /* or the path */
};

/* The numbers of enum request_outcome. */
enum turn_outcome {
	TURN_ANSWERED,
	TURN_HUNG_UP,
	TURN_UNANSWERED,
	TURN_OPEN_AT_START,
	TURN_OPEN_AT_END,
	TURN_HANDSHAKE,
	TURN_HTTP2,
	TURN_PIPELINED,
	TURN_STREAM,
};

/*
 * One side speaks, and then the other: a request on an accepted socket, and a call on an outbound
 * one. An instant is 0 until it is reached.
 */
struct turn {
	__u64 start_ns;
	__u64 read_ns;     /* of a request: its first read */
	__u64 received_ns; /* the arrival of the last piece that was read */
	__u64 handover_ns;
	__u64 reply_ns; /* a request's first write, or the arrival of a call's answer */
	__u64 last_ns;  /* its latest read or write */
	__u64 stalled_ns, connect_ns;
	__u64 key, parent_key;
	__u64 thread, reply_thread; /* their keys */
	__u64 task, reply_task;
	/* The reader's ledger but for running: at the first read, and at the last write. */
	__u64 ledger_start_ns, waited_ns[STATE_COUNT - 1], waited_by_end_ns[STATE_COUNT - 1];
	__u64 request_bytes, reply_bytes;
	__u32 route;
	__u32 retransmits; /* the socket's count at the start */
	__u8 not_request;  /* why, as an enum turn_outcome; or 0 */
	__u8 pauses;       /* between the pieces of the side that speaks now */
	bool has_ledger;
	bool is_assumed;  /* it was read before the recording, and may have wanted no reply */
	bool overlapped;  /* the client spoke again before the reply's end */
	bool full;        /* the last write left bytes that could not be sent yet */
	bool counted;     /* or not to be: another process read it */
	bool provisional; /* it was sampled at a cut, and nothing has been added since */
	bool connecting;  /* a call that has got no further than connect() */
};

struct turn_record {
	struct turn turn;
	__u64 window_ns; /* the start of the window that it counts in */
	__u64 end_ns, threshold_ns;
	__u64 endpoint, connection;
	__u32 retransmits;
	__u8 outcome;
	bool outbound, internal, first, tls, multiplexed;
};

struct bucket_key {
	__u64 window_ns, service;
	__u32 route;
	__u16 index;
	__u8 outcome, internal;
};

struct bucket {
	__u64 count, total_ns, queued_ns, connections;
};

/* One cache line. The kernel side takes a slot by setting its tag, and user space frees it. */
struct bucket_slot {
	__u64 tag;
	struct bucket_key key;
	struct bucket bucket;
};

struct route {
	char text[ROUTE_SIZE];
	__u64 service, used_ns;
};

/* Each doubling has 16 buckets, and none is narrower than 1024 ns. */
#define BUCKET_UNIT_BITS 10
#define BUCKET_STEP_BITS 4

LEDGER_INLINE __u32 bucket_index(__u64 duration_ns)
{
	__u64 units = duration_ns >> BUCKET_UNIT_BITS;
	__u64 high = units >> BUCKET_STEP_BITS;
	__u32 shift = 0;

	/* The top bit of `high`, without a branch for the verifier to follow. */
#pragma GCC unroll 6
	for (int step = 32; step; step /= 2) {
		__u64 rest = -(high >> step);

#ifdef __bpf__
		asm volatile("" : "+r"(rest));
#endif
		rest = (rest >> 63) * step;
		high >>= rest;
		shift += rest;
	}
	return (shift << BUCKET_STEP_BITS) + (units >> shift);
}

LEDGER_INLINE __u64 bucket_low_ns(__u32 index)
{
	__u32 doublings = index >> BUCKET_STEP_BITS;
	__u32 shift = doublings ? doublings - 1 : 0;

	return (__u64)(index - (shift << BUCKET_STEP_BITS)) << (shift + BUCKET_UNIT_BITS);
}
