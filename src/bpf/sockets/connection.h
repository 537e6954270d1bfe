/* What the socket programs keep of a connection, and what a hook tells the logic in turns.h. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sockets/shared.h"

enum phase {
	PHASE_IDLE,
	PHASE_ASKING,   /* the client has spoken last */
	PHASE_REPLYING, /* the server has; only the client's next word shows that it is done */
};

enum tls_stage {
	TLS_NONE,
	TLS_HELLO,
	TLS_CHANGED_CIPHER, /* the next record shows the version */
	TLS_13_FINISHING,
	TLS_FINISHED,
	TLS_DATA,
};

enum protocol {
	PROTOCOL_UNKNOWN,
	PROTOCOL_HTTP, /* inside TLS: the client offered it */
	PROTOCOL_RESP,
	PROTOCOL_POSTGRES_LOGIN,
	PROTOCOL_FASTCGI, /* a server may reply before it has read the record that ends the input */
};

/* The last goroutine to use a connection. */
struct known_goroutine {
	__u64 g, id;
	__u64 id_ns;      /* when the id was read */
	__u32 since_turn; /* it has had the connection to itself */
	__u32 id_offset;
};

/* What an arrival touches comes first: it mostly runs on another CPU than the reader. */
struct connection {
	__u64 arrival_ns; /* of the oldest byte that is unread, or 0 */
	__u64 last_arrival_ns;
	__u32 arrival_write_seq;   /* TCP's write_seq at arrival_ns */
	__u32 write_seq, read_seq; /* as far as they are accounted for */
	__u32 generation;          /* tells the socket from an earlier one at its address */
	bool outbound, is_unix, internal;
	__u64 endpoint;
	__u64 id;
	__u64 left_ns;   /* when the peer closed, if that was in a turn with no reply yet */
	__u64 closed_ns; /* when our end did */
	__u64 connect_ns;
	__u64 connect_key;     /* of the request that the connecting thread worked for */
	__u64 reported_cut_ns; /* the last cut at which it was counted as open */
	struct known_goroutine goroutine;
	__u32 turns;
	__u32 retransmits;
	__u32 tls_record_left; /* bytes of the handshake's current record that are still to come */
	__u32 single_size;     /* that of the last read which held just one command */
	__u32 last_write_size;
	__u8 tls_overhead; /* what a record holds besides its data; 0 if unknown */
	__u16 outcomes;    /* a bit for each that it has had */
	__u8 phase, tls, protocol;
	__u8 not_requests; /* why none of its turns are, as an enum turn_outcome; or 0 */
	__u8 overlap;      /* rises with each turn that overlaps the next, and decays */
	bool is_new;       /* we have seen all of its bytes */
	bool greeted;      /* the server spoke first */
	bool offered_http2;
	bool sent_http2_preface;
	struct turn turn;
};

/* A read or a write, and the thread that made it. */
struct transfer {
	__u64 time_ns;
	__u64 thread; /* its key; 0 if it is not of the target */
	__u64 process, task;
	__u64 ledger_start_ns, waited_ns[STATE_COUNT - 1];
	__u64 request_key, request_since_ns, replied_ns; /* from its struct thread_work */
	__u64 key;                                       /* for a turn that this begins */
	__u32 bytes;
	__u32 write_seq;
	bool drained;     /* a read left nothing unread */
	bool full;        /* a write left bytes that could not be sent yet */
	__u16 padding[3]; /* as in struct span */
};

const volatile struct socket_settings socket_settings;
volatile struct socket_control socket_control;

/*
 * By the address of the struct sock. Socket storage would not do: no tracepoint sees a unix socket
 * close, and its last request would be freed with it, uncounted.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CONNECTIONS);
	__type(key, __u64);
	__type(value, struct connection);
} connections SEC(".maps");

struct endpoint_map {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_ENDPOINTS);
	__type(key, __u64);
	__type(value, struct endpoint);
} services SEC(".maps"), peers SEC(".maps");

/* The recorder's .bss, which user space puts in the place of this map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct recorder_control));
} recorder_bss SEC(".maps");

static __always_inline volatile struct recorder_control *recorder_control(void)
{
	__u32 zero = 0;
	char *globals = bpf_map_lookup_elem(&recorder_bss, &zero);

	return globals ? (void *)(globals + socket_settings.control_offset) : NULL;
}

static __always_inline struct endpoint *service_of(const struct connection *connection)
{
	/* Older verifiers take no key from a global function's argument. */
	__u64 id = connection->endpoint;

	return bpf_map_lookup_elem(&services, &id);
}

static __always_inline volatile struct endpoint_budget *
budget_of(const struct connection *connection)
{
	return &socket_control.budgets[budget_index(connection->endpoint)];
}

static __always_inline void count_socket_loss(enum socket_loss cause, __u64 ns)
{
	__sync_fetch_and_add(&socket_control.losses[cause].events, 1);
	if (ns)
		__sync_fetch_and_add(&socket_control.losses[cause].ns, ns);
}

static __always_inline __u64 mix(__u64 number)
{
	number = (number ^ number >> 32) * 0x9e3779b97f4a7c15ULL;
	number = (number ^ number >> 29) * 0xbf58476d1ce4e5b9ULL;
	return number ^ number >> 32;
}

static __always_inline __u64 elapsed(__u64 from_ns, __u64 to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}
