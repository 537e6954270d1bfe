/* What becomes of a turn when its connection closes, or the window ends. */
#pragma once

#include "bpf/sockets/turns.h"

/* A client that only shuts down its sending side does so at once. */
#define HALF_CLOSE_NS 5000000
/* PostgreSQL's Terminate and MySQL's COM_QUIT; and either, with an alert, in TLS records. */
#define GOODBYE_SIZE 5
#define TLS_GOODBYE_SIZE 65
/* A reply may go on after so long a silence; or after the longer, if it has paused before. */
#define PIECE_GRACE_NS 2000000000ULL
#define PAUSED_GRACE_NS 30000000000ULL

static __always_inline int end_turn(struct connection *connection)
{
	return connection->outbound
		       ? count_turn(connection, TURN_ANSWERED, connection->turn.last_ns)
		       : end_request(connection);
}

/* How a connection ended. */
struct ending {
	__u64 time_ns;
	bool reset;       /* by the peer */
	bool undelivered; /* some of what we wrote never reached the peer */
	__u16 padding[3]; /* as in struct span */
};

static __always_inline bool is_goodbye(const struct connection *connection)
{
	__u64 bytes = connection->turn.request_bytes;

	if (connection->tls)
		return connection->phase == PHASE_ASKING
			       ? bytes <= TLS_GOODBYE_SIZE
			       : is_tls_record_of(bytes, TLS_ALERT_SIZE) &&
					 bytes == connection->turn.reply_bytes;
	return connection->phase == PHASE_ASKING && bytes == GOODBYE_SIZE;
}

__noinline int end_connection(struct connection *connection, const struct ending *ending)
{
	if (!connection || !ending)
		return 0;

	const struct turn *turn = &connection->turn;
	__u64 left_ns = connection->left_ns, closed_ns = connection->closed_ns;
	bool peer_first = left_ns || (ending->reset && !closed_ns);
	__u64 end_ns = left_ns ?: closed_ns ?: ending->time_ns;
	__u32 failure = peer_first != connection->outbound ? TURN_HUNG_UP : TURN_UNANSWERED;
	__u32 outcome = failure;

	if (is_goodbye(connection)) {
		outcome = TURN_HANDSHAKE;
	} else if (turn->pauses >= STREAM_PAUSES &&
		   (connection->phase == PHASE_ASKING || failure == TURN_HUNG_UP)) {
		outcome = TURN_STREAM;
	} else if (connection->phase == PHASE_REPLYING &&
		   (connection->outbound || !ending->undelivered || !(left_ns || turn->full))) {
		outcome = connection->overlap > OVERLAP_STEP ? TURN_PIPELINED : TURN_ANSWERED;
		end_ns = turn->last_ns;
	} else if (connection->phase == PHASE_REPLYING) {
		outcome = TURN_HUNG_UP;
	}
	count_turn(connection, outcome, end_ns);
	/* A server may answer without reading all of a request, as php-fpm does. */
	if (outcome == TURN_ANSWERED && connection->arrival_ns == turn->start_ns)
		return 0;
	/* On a connection that was used, what is left unread at its close is a goodbye. */
	if (!connection->tls || !connection->turns)
		count_unread(connection, failure, left_ns ?: closed_ns ?: ending->time_ns);
	return 0;
}

/*
 * A reply that spoke shortly before a cut may go on in the next window, so that one counts it. Its
 * row belongs with its waits, and is sent now; a later one takes its place if more follows.
 */
__noinline int put_off_turn(struct connection *connection, __u64 cut_ns)
{
	const volatile struct recorder_control *control = recorder_control();

	if (!connection || !control || cut_ns >= control->stop_ns)
		return false;

	struct turn *turn = &connection->turn;
	const struct verdict verdict = {
		.start_ns = turn->start_ns,
		.end_ns = turn->last_ns,
		.provisional = true,
	};

	if (connection->phase != PHASE_REPLYING || turn->counted || connection->arrival_ns ||
	    turn->not_request || connection->not_requests ||
	    turn->start_ns <= (socket_control.first_start_ns ?: control->start_ns) ||
	    cut_ns - turn->last_ns > (turn->pauses ? PAUSED_GRACE_NS : PIECE_GRACE_NS))
		return false;
	if (!socket_control.first_start_ns)
		socket_control.first_start_ns = control->start_ns;
	if (connection->outbound || !(turn->overlapped || connection->overlap > OVERLAP_STEP))
		sample_turn(connection, &verdict, control->start_ns);
	turn->provisional = true;
	connection->reported_cut_ns = cut_ns;
	return true;
}

/* At the window's end. `unsent`: our end still holds bytes that the peer has no room for. */
__noinline int cut_connection(struct connection *connection, __u64 cut_ns, bool unsent)
{
	if (!connection)
		return 0;

	const struct turn *turn = &connection->turn;
	__u64 left_ns = connection->left_ns, closed_ns = connection->closed_ns;
	bool asking = connection->phase == PHASE_ASKING;
	__u64 asked_ns = asking ? turn->last_ns : connection->last_arrival_ns;

	if (closed_ns ||
	    (left_ns && (connection->outbound || elapsed(asked_ns, left_ns) > HALF_CLOSE_NS)))
		return end_connection(connection, &(struct ending){ .time_ns = cut_ns });
	if (turn->pauses >= STREAM_PAUSES)
		count_turn(connection, TURN_STREAM, cut_ns - 1);
	else if (asking && (turn->not_request || connection->not_requests ||
			    (left_ns && is_goodbye(connection))))
		count_turn(connection, TURN_HANDSHAKE, cut_ns - 1);
	else if (asking || turn->last_ns >= cut_ns || (turn->full && unsent))
		count_turn(connection, TURN_OPEN_AT_END, cut_ns);
	else if (!put_off_turn(connection, cut_ns))
		end_turn(connection);
	count_unread(connection, TURN_OPEN_AT_END, cut_ns);
	/* Each window counts its own connections. */
	connection->outcomes = 0;
	return 0;
}
