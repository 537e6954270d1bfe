/* The turns of an outbound connection. */
#pragma once

#include "bpf/sockets/turns.h"

/* A connection that is first used later than this was opened for a pool. */
#define CONNECT_GRACE_NS 100000000
#define MAX_SHARED_WRITE_SIZE 4096
#define TLS_HANDSHAKE_TURNS 2

/* Whether a write that comes before the answer is another call, and no piece of this one. */
static __always_inline bool is_another_call(const struct turn *turn, const struct transfer *write)
{
	if (turn->full || write->bytes >= MAX_SHARED_WRITE_SIZE)
		return false;
	if (write->task && turn->task)
		return write->task != turn->task;
	return write->thread != turn->thread ||
	       (write->request_key && turn->parent_key && write->request_key != turn->parent_key);
}

__noinline int inspect_first_call(struct connection *connection, __u32 bytes)
{
	struct payload payload = {};

	find_payload(&payload, bytes);
	if (!connection || !payload.size)
		return 0;

	__u64 head = user_word(payload.address);

	if ((head & 0xfffe) == WORD("\26\3"))
		connection->tls = TLS_DATA;
	connection->sent_http2_preface = STARTS_WITH(head, "PRI * HT");
	return 0;
}

__noinline int client_write(struct connection *connection, const struct transfer *write)
{
	if (!connection || !write)
		return 0;

	struct turn *turn = &connection->turn;

	if (connection->phase == PHASE_ASKING && !turn->is_assumed && !turn->connecting &&
	    turn->request_bytes != MYSQL_STATEMENT_CLOSE_SIZE) {
		/* One thread may end a TLS handshake, and another send the first call. */
		if (!connection->tls || connection->turns > TLS_HANDSHAKE_TURNS)
			turn->overlapped |= is_another_call(turn, write);
		take_piece(turn, write->time_ns);
		turn->last_ns = write->time_ns;
	} else {
		if (connection->phase == PHASE_REPLYING) {
			weigh_overlap(connection, turn->overlapped);
			count_turn(connection, TURN_ANSWERED, turn->last_ns);
		}

		/* An event loop turns to other requests while it connects and shakes hands. */
		if (elapsed(turn->last_ns, write->time_ns) > CONNECT_GRACE_NS ||
		    connection->turns > !!connection->tls)
			connection->connect_key = 0;
		begin_turn(connection, write, write->time_ns);
		turn->parent_key = connection->connect_key ?: write->request_key;
		turn->connect_ns = connection->turns == 1 ? connection->connect_ns : 0;
		if (connection->arrival_ns < write->time_ns)
			connection->arrival_ns = 0;
	}
	if (connection->turns == 1 && !turn->request_bytes && write->thread)
		inspect_first_call(connection, write->bytes);
	turn->request_bytes += write->bytes;
	turn->full = write->full;
	return 0;
}

__noinline int client_read(struct connection *connection, const struct transfer *read)
{
	if (!connection || !read)
		return 0;

	struct turn *turn = &connection->turn;
	__u64 arrival_ns = connection->arrival_ns ?: read->time_ns;

	if (read->drained)
		connection->arrival_ns = 0;
	if (connection->phase == PHASE_IDLE)
		return 0;
	/* An idle connection's peer says that it closes. */
	if (turn->is_assumed && connection->phase == PHASE_ASKING &&
	    is_tls_record_of(read->bytes, TLS_ALERT_SIZE))
		return 0;
	turn->full = false;
	if (connection->phase == PHASE_ASKING) {
		connection->phase = PHASE_REPLYING;
		turn->reply_ns = arrival_ns;
		turn->pauses = 0;
	} else if (connection->tls && is_tls_record_of(read->bytes, TLS_ALERT_SIZE)) {
		return 0;
	} else {
		take_piece(turn, arrival_ns);
	}
	turn->received_ns = connection->last_arrival_ns;
	turn->last_ns = read->time_ns;
	turn->reply_thread = read->thread;
	turn->reply_task = read->task;
	turn->reply_bytes += read->bytes;
	return 0;
}
