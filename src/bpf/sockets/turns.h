/*
 * Splits a connection into turns. Nothing marks the end of a reply, so a turn is counted when the
 * next one begins, when the connection closes, or when the window ends.
 */
#pragma once

#include "bpf/sockets/counting.h"
#include "bpf/sockets/routes.h"

/* So many gaps of this length, with the other side silent and the socket not full, are a stream. */
#define PAUSE_NS 5000000
#define STREAM_PAUSES 8
#define INSPECTED_TURNS 4
#define TLS_ALERT_SIZE 2
#define CONTINUE_SIZE 25
#define MYSQL_STATEMENT_CLOSE_SIZE 9
#define MAX_HTTP2_SETTINGS_SIZE 67
#define TLS_TICKET_ID_SIZE 57

static __always_inline void take_arrival(struct connection *connection, __u64 now_ns,
					 __u32 write_seq)
{
	if (!connection->arrival_ns) {
		connection->arrival_write_seq = write_seq;
		connection->arrival_ns = now_ns;
	}
	connection->last_arrival_ns = now_ns;
}

static __always_inline void begin_turn(struct connection *connection,
				       const struct transfer *transfer, __u64 start_ns)
{
	struct turn *turn = &connection->turn;

	__builtin_memset(turn, 0, sizeof(*turn));
	turn->start_ns = start_ns;
	turn->last_ns = transfer->time_ns;
	turn->key = transfer->key;
	turn->thread = transfer->thread;
	turn->task = transfer->task;
	turn->retransmits = connection->retransmits;
	turn->counted = !transfer->thread;
	connection->phase = PHASE_ASKING;
	connection->turns++;
}

/* The side that spoke last speaks again. */
static __always_inline void take_piece(struct turn *turn, __u64 now_ns)
{
	__u64 gap_ns = elapsed(turn->last_ns, now_ns);

	turn->provisional = false;
	if (turn->full)
		turn->stalled_ns += gap_ns;
	else if (gap_ns >= PAUSE_NS && turn->pauses < STREAM_PAUSES)
		turn->pauses++;
}

static __always_inline void weigh_overlap(struct connection *connection, bool overlapped)
{
	if (overlapped && connection->overlap < MAX_OVERLAP)
		connection->overlap += OVERLAP_STEP;
	else if (connection->overlap)
		connection->overlap--;
}

/* One overlap may be an early reply. Where they recur, the turns between are no requests either. */
static __always_inline int end_request(struct connection *connection)
{
	bool overlapped = connection->turn.overlapped && !connection->turn.not_request;

	weigh_overlap(connection, overlapped);
	return count_turn(connection,
			  overlapped || connection->overlap > OVERLAP_STEP ? TURN_PIPELINED
									   : TURN_ANSWERED,
			  connection->turn.last_ns);
}

__noinline int begin_request(struct connection *connection, const struct transfer *read,
			     __u64 arrival_ns)
{
	if (!connection || !read)
		return 0;

	struct turn *turn = &connection->turn;
	bool was_overlapped = turn->overlapped && !turn->not_request;

	end_request(connection);
	begin_turn(connection, read, arrival_ns);
	turn->read_ns = read->time_ns;
	turn->overlapped = was_overlapped && connection->overlap > OVERLAP_STEP;
	turn->has_ledger = true;
	turn->ledger_start_ns = read->ledger_start_ns;
	__builtin_memcpy(turn->waited_ns, read->waited_ns, sizeof(turn->waited_ns));
	if (connection->turns == 1 && read->process) {
		struct endpoint *service = service_of(connection);

		if (service && service->reader != read->process)
			service->reader = read->process;
	}
	return 0;
}

/* Decides from its first read whether a turn is a request. */
static __always_inline int inspect_request(struct connection *connection, __u32 bytes)
{
	if (connection->tls)
		return 0;
	if (connection->turns <= INSPECTED_TURNS)
		recognise_protocol(connection, bytes);
	if (connection->protocol == PROTOCOL_POSTGRES_LOGIN ||
	    (connection->greeted && connection->turns == 1))
		connection->turn.not_request = TURN_HANDSHAKE;
	if (connection->protocol == PROTOCOL_RESP && bytes != connection->single_size)
		inspect_commands(connection, bytes);
	if (socket_settings.routes && connection->protocol == PROTOCOL_HTTP)
		take_route(connection, bytes);
	return 0;
}

/* A request may come in one read with the handshake's end, or long after it with no reply between.
 */
__noinline int take_handshake_read(struct connection *connection, const struct transfer *read)
{
	if (!connection || !read)
		return 0;

	struct turn *turn = &connection->turn;
	bool began_here = turn->read_ns == read->time_ns;

	follow_tls_handshake(connection, read->bytes);
	if (connection->tls != TLS_DATA) {
		turn->not_request = TURN_HANDSHAKE;
		return 0;
	}
	if (!began_here) {
		/* To the client, its Finished and its request are one call. */
		__u64 key = turn->key;

		begin_request(connection, read, connection->last_arrival_ns ?: read->time_ns);
		turn->key = key;
	}
	if (connection->last_arrival_ns > turn->start_ns)
		turn->start_ns = connection->last_arrival_ns;
	/* The protocol inside begins here. */
	connection->turns = 1;
	return 0;
}

/* MySQL closes a prepared statement with a command that has no reply. */
static __always_inline bool awaits_no_reply(const struct connection *connection)
{
	return connection->turn.request_bytes == MYSQL_STATEMENT_CLOSE_SIZE &&
	       connection->turn.not_request == TURN_HANDSHAKE && !connection->tls;
}

__noinline int is_statement_close(__u32 bytes)
{
	struct payload payload = {};

	find_payload(&payload, bytes);

	__u64 head = payload.size ? user_word(payload.address) : 0;

	/* A server may read the four bytes of the header first. */
	return bytes == MYSQL_STATEMENT_CLOSE_SIZE ? STARTS_WITH(head, "\5\0\0\0\31")
						   : bytes == 5 && byte_of(head, 0) == 25;
}

__noinline int begins_fastcgi_request(__u32 bytes)
{
	struct payload payload = {};

	find_payload(&payload, bytes);
	return payload.size >= sizeof(__u64) && is_fastcgi_begin(user_word(payload.address));
}

/* Where the bytes cannot be seen, the verifier is spared all the code that looks at them. */
static __always_inline void server_read(struct connection *connection, const struct transfer *read,
					const bool visible)
{
	struct turn *turn = &connection->turn;
	__u64 arrival_ns = connection->arrival_ns ?: read->time_ns;

	if (read->drained)
		connection->arrival_ns = 0;
	if (connection->protocol == PROTOCOL_FASTCGI && connection->phase == PHASE_REPLYING &&
	    arrival_ns < turn->reply_ns) {
		/* On a kept connection, the next request queues behind the rest of this one. */
		if (!visible || !begins_fastcgi_request(read->bytes))
			return;
		arrival_ns = connection->last_arrival_ns;
		if (arrival_ns > turn->received_ns && arrival_ns < turn->last_ns)
			turn->last_ns = arrival_ns;
	}
	if (connection->phase == PHASE_ASKING && turn->is_assumed)
		connection->phase = PHASE_IDLE;
	if (connection->phase == PHASE_ASKING && !awaits_no_reply(connection)) {
		take_piece(turn, arrival_ns);
		turn->last_ns = read->time_ns;
	} else {
		begin_request(connection, read, arrival_ns);
		if (visible && read->thread)
			inspect_request(connection, read->bytes);
	}
	if (visible && connection->tls && connection->tls != TLS_DATA)
		take_handshake_read(connection, read);
	turn->received_ns = connection->last_arrival_ns;
	turn->request_bytes += read->bytes;
	if (visible && turn->request_bytes == MYSQL_STATEMENT_CLOSE_SIZE &&
	    is_statement_close(read->bytes))
		turn->not_request = TURN_HANDSHAKE;
}

/*
 * TLS hides which protocol was agreed on. HTTP/2's server begins with its settings, which are
 * shorter than any HTTP/1 reply, and before which there can only be OpenSSL's two equal tickets.
 */
static __always_inline bool is_http2_settings(const struct connection *connection, __u32 bytes)
{
	const struct turn *turn = &connection->turn;
	__u32 size = bytes - connection->tls_overhead;
	bool comes_first = !turn->reply_bytes || turn->not_request ||
			   turn->reply_bytes == 2 * (__u64)connection->last_write_size;

	return connection->offered_http2 && connection->tls >= TLS_FINISHED && comes_first &&
	       (connection->turns == 1 || turn->not_request) && size >= HTTP2_HEADER_SIZE &&
	       size <= MAX_HTTP2_SETTINGS_SIZE && size != CONTINUE_SIZE &&
	       size != TLS_TICKET_ID_SIZE &&
	       (connection->tls_overhead == TLS_13_OVERHEAD || !turn->not_request);
}

__noinline int is_tls_aside(struct connection *connection, __u32 bytes)
{
	if (!connection)
		return false;

	bool is_first = connection->phase == PHASE_ASKING;

	if (is_http2_settings(connection, bytes))
		connection->not_requests = TURN_HTTP2;
	if (is_first && connection->protocol == PROTOCOL_HTTP &&
	    is_tls_record_of(bytes, CONTINUE_SIZE))
		return true;
	/* The alert that closes a connection, which may have been idle for long. */
	return (bytes == 24 || bytes == 31 || bytes == 23) &&
	       (!is_first || connection->protocol == PROTOCOL_HTTP);
}

/* Whether a write is neither the reply nor a part of it. */
static __always_inline bool is_aside(struct connection *connection, __u32 bytes)
{
	if (connection->tls)
		return is_tls_aside(connection, bytes);
	if (connection->phase != PHASE_ASKING || connection->protocol != PROTOCOL_HTTP ||
	    (bytes > 2 * CONTINUE_SIZE && connection->turns > 1))
		return false;

	__u32 status = http_status(bytes);

	if (status == WORD("101"))
		connection->not_requests = TURN_STREAM;
	return status == WORD("100") && bytes <= 2 * CONTINUE_SIZE;
}

static __always_inline void begin_reply(struct connection *connection, const struct transfer *write)
{
	struct turn *turn = &connection->turn;

	connection->phase = PHASE_REPLYING;
	turn->reply_ns = write->time_ns;
	turn->reply_thread = write->thread;
	turn->reply_task = write->task;
	turn->pauses = 0;
	if (write->thread != turn->thread)
		turn->handover_ns = write->request_key == turn->key &&
						    write->request_since_ns > write->replied_ns
					    ? write->request_since_ns
					    : write->replied_ns;
}

/* Returns whether the write begins a reply. */
__noinline int server_write(struct connection *connection, const struct transfer *write)
{
	if (!connection || !write)
		return false;

	struct turn *turn = &connection->turn;
	bool is_first = connection->phase == PHASE_ASKING;

	if (connection->phase == PHASE_IDLE) {
		connection->greeted = connection->is_new;
		return false;
	}
	if (is_aside(connection, write->bytes))
		return false;
	if (is_first)
		begin_reply(connection, write);
	else
		take_piece(turn, write->time_ns);
	turn->last_ns = write->time_ns;
	/* The next request can overtake the hook of the write that it answers. */
	if (connection->arrival_ns && connection->protocol != PROTOCOL_FASTCGI) {
		if (connection->is_unix || connection->arrival_write_seq != write->write_seq)
			turn->overlapped = true;
		else if (connection->arrival_ns < turn->last_ns)
			turn->last_ns = connection->arrival_ns;
	}
	turn->reply_bytes += write->bytes;
	connection->last_write_size = write->bytes;
	turn->full = write->full;
	turn->has_ledger &=
		write->thread == turn->thread && write->ledger_start_ns == turn->ledger_start_ns;
	__builtin_memcpy(turn->waited_by_end_ns, write->waited_ns, sizeof(turn->waited_ns));
	/* In TLS 1.3 the tickets may come first, and the work on the request after them. */
	return is_first && !(connection->turns == 1 && connection->tls_overhead == TLS_13_OVERHEAD);
}
