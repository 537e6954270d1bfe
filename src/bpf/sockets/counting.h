/* Counts a turn that is over in its window's histogram, and sends a sample of them. */
#pragma once

#include "bpf/sockets/buckets.h"

/* An endpoint that has no more than this share of the records has a threshold of its own. */
#define QUIET_SHARE 16
#define BUDGET_PERIOD_BITS 30
#define BURSTS_A_PERIOD 10
#define OVERLAP_STEP 8
#define MAX_OVERLAP 64

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SOCKET_RING_SIZE);
} turn_ring SEC(".maps");

/* What is counted: an outcome, and the stretch of time that it took. */
struct verdict {
	__u64 start_ns, read_ns, end_ns;
	__u32 outcome;
	bool unread; /* it is not the connection's turn, but the bytes that wait behind that */
	bool provisional;
	__u16 padding; /* as in struct span */
};

static __always_inline int add_to_bucket(struct connection *connection,
					 const struct verdict *verdict, __u64 window_ns)
{
	__u64 duration_ns = elapsed(verdict->start_ns, verdict->end_ns);
	__u64 queued_ns = elapsed(verdict->start_ns, verdict->read_ns ?: verdict->end_ns);
	__u32 outcome_bit = 1 << (verdict->outcome & 15);
	const struct bucket_key key = {
		.window_ns = window_ns,
		.service = connection->endpoint,
		.route = verdict->unread ? 0 : connection->turn.route,
		.index = bucket_index(duration_ns),
		.outcome = verdict->outcome,
		.internal = connection->internal,
	};
	struct bucket *bucket = find_bucket(&key);

	if (!bucket) {
		count_socket_loss(SOCKET_LOSS_BUCKET, duration_ns);
		return 0;
	}
	__sync_fetch_and_add(&bucket->count, 1);
	__sync_fetch_and_add(&bucket->total_ns, duration_ns);
	__sync_fetch_and_add(&bucket->queued_ns, queued_ns < duration_ns ? queued_ns : duration_ns);
	if (!(connection->outcomes & outcome_bit))
		__sync_fetch_and_add(&bucket->connections, 1);
	connection->outcomes |= outcome_bit;
	return 0;
}

/* A storm must not wait for user space, which brings the threshold down again. */
static __always_inline void keep_to_budget(void)
{
	__sync_fetch_and_add(&socket_control.records, 1);
	if (socket_control.records < socket_settings.burst ||
	    socket_control.threshold_shift >= TURN_MAX_SHIFT)
		return;
	socket_control.records = socket_settings.burst / 2;
	socket_control.threshold_shift++;
}

static __always_inline __u32 quiet_allowance(void)
{
	return socket_settings.burst * BURSTS_A_PERIOD / QUIET_SHARE;
}

/* The shift that would keep the endpoint to its allowance. */
static __always_inline __u32 own_shift(volatile struct endpoint_budget *budget, __u64 now_ns)
{
	__u64 periods = elapsed(budget->since_ns, now_ns) >> BUDGET_PERIOD_BITS;
	__u32 shift = budget->threshold_shift;

	if (!periods)
		return shift;
	if (budget->records < periods * quiet_allowance() / 4)
		shift = shift > periods ? shift - periods : 0;
	budget->since_ns = now_ns;
	budget->records = 0;
	return budget->threshold_shift = shift;
}

static __always_inline void keep_to_allowance(volatile struct endpoint_budget *budget)
{
	if (++budget->records < quiet_allowance() || budget->threshold_shift >= TURN_MAX_SHIFT)
		return;
	budget->records = quiet_allowance() / 2;
	budget->threshold_shift++;
}

/*
 * Returns the shift of the threshold by which the turn is chosen, or -1. Busy endpoints share one,
 * so that their calls and requests are chosen together, and a quiet one keeps its own lower one.
 */
static __always_inline int choose_turn(const struct connection *connection,
				       const struct verdict *verdict, __u64 key)
{
	volatile struct endpoint_budget *budget = budget_of(connection);
	__u32 shared = socket_control.threshold_shift;
	__u32 shift = shared ? own_shift(budget, verdict->end_ns) : 0;

	if (shift > shared || socket_control.quiet_records >= socket_settings.burst)
		shift = shared;
	if (elapsed(verdict->start_ns, verdict->end_ns) <=
	    (key >> 44) * (TURN_THRESHOLD_NS << shift) >> 20)
		return -1;
	if (shared)
		keep_to_allowance(budget);
	if (shift < shared)
		__sync_fetch_and_add(&socket_control.quiet_records, 1);
	else
		keep_to_budget();
	return shift;
}

static __always_inline int send_turn(const struct connection *connection,
				     const struct verdict *verdict, __u64 window_ns, __u64 key,
				     int shift)
{
	struct turn_record *record = bpf_ringbuf_reserve(&turn_ring, sizeof(*record), 0);

	if (!record) {
		count_socket_loss(SOCKET_LOSS_RECORD, elapsed(verdict->start_ns, verdict->end_ns));
		return 0;
	}
	/* A failed read zeroes its destination. */
	bpf_probe_read_kernel(&record->turn, sizeof(record->turn),
			      verdict->unread ? NULL : &connection->turn);
	record->turn.start_ns = verdict->start_ns;
	record->turn.key = key;
	record->turn.provisional = verdict->provisional;
	record->window_ns = window_ns;
	record->end_ns = verdict->end_ns;
	record->threshold_ns = TURN_THRESHOLD_NS << shift;
	record->endpoint = connection->endpoint;
	record->connection = connection->id;
	record->retransmits = connection->retransmits - connection->turn.retransmits;
	record->outcome = verdict->outcome;
	record->outbound = connection->outbound;
	record->internal = connection->internal;
	record->first = connection->turns + verdict->unread <= 1;
	record->tls = connection->tls;
	record->multiplexed = connection->outbound &&
			      (connection->sent_http2_preface || connection->turn.overlapped ||
			       connection->overlap > OVERLAP_STEP);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

/* The draw comes from the key, so that both ends of a call make the same one. */
static __always_inline int sample_turn(const struct connection *connection,
				       const struct verdict *verdict, __u64 window_ns)
{
	if (connection->turn.provisional && !verdict->unread)
		return 0;

	__u64 key = verdict->unread ? mix(verdict->start_ns) | 1 : connection->turn.key;
	int shift = choose_turn(connection, verdict, key);

	return shift < 0 ? 0 : send_turn(connection, verdict, window_ns, key, shift);
}

/*
 * As in target.h, functions that are not static are verified once for each program. Older verifiers
 * allow a chain of eight calls, with 512 bytes of stack in all.
 */
__noinline int count_verdict(struct connection *connection, struct verdict *verdict,
			     __u64 window_ns)
{
	if (!connection || !verdict)
		return 0;
	if (verdict->start_ns <= socket_control.first_start_ns) {
		verdict->start_ns = socket_control.first_start_ns;
		if (verdict->outcome == TURN_ANSWERED)
			verdict->outcome = TURN_OPEN_AT_START;
	}
	if (!connection->outbound)
		add_to_bucket(connection, verdict, window_ns);
	if (verdict->outcome < TURN_HANDSHAKE)
		sample_turn(connection, verdict, window_ns);
	return 0;
}

/*
 * Counts in the window in which the verdict ends, and as open in the one before if it spans their
 * cut. With TURN_OPEN_AT_END, only the latter.
 */
__noinline int count_in_windows(struct connection *connection, struct verdict *verdict)
{
	const volatile struct recorder_control *control = recorder_control();

	if (!connection || !verdict || !control)
		return 0;

	/* User space stores the start first, so a new cut never comes with an old start. */
	__u64 cut_ns = control->cut_ns, start_ns = control->start_ns;

	/* A cut took it to be open, or put it off, so it counts in the window after that cut. */
	if (verdict->end_ns < connection->reported_cut_ns && verdict->outcome != TURN_OPEN_AT_END)
		return count_verdict(connection, verdict, connection->reported_cut_ns);
	if (!start_ns || verdict->end_ns < start_ns)
		return 0;
	if (!socket_control.first_start_ns)
		socket_control.first_start_ns = start_ns;
	if (verdict->end_ns >= cut_ns) {
		if (verdict->start_ns < cut_ns && start_ns < cut_ns &&
		    connection->reported_cut_ns != cut_ns && verdict->outcome < TURN_HANDSHAKE) {
			/* A copy would take stack that the longest chain of calls lacks. */
			__u64 end_ns = verdict->end_ns;
			__u32 outcome = verdict->outcome;

			verdict->end_ns = connection->reported_cut_ns = cut_ns;
			verdict->outcome = TURN_OPEN_AT_END;
			count_verdict(connection, verdict, start_ns);
			verdict->end_ns = end_ns;
			verdict->outcome = outcome;
		}
		if (cut_ns >= control->stop_ns)
			return 0;
		start_ns = cut_ns;
	}
	return verdict->outcome == TURN_OPEN_AT_END ? 0
						    : count_verdict(connection, verdict, start_ns);
}

/* Counts the connection's turn, once. What is known of its protocol overrules `outcome`. */
static __always_inline int count_turn(struct connection *connection, __u32 outcome, __u64 end_ns)
{
	if (connection->phase == PHASE_IDLE || connection->turn.counted)
		return 0;
	/* Only an answer shows that what we wrote before the recording was a call. */
	if (connection->outbound && connection->turn.is_assumed &&
	    connection->phase == PHASE_ASKING)
		return 0;

	struct verdict verdict = {
		.start_ns = connection->turn.start_ns,
		.read_ns = connection->turn.read_ns,
		.end_ns = end_ns,
		.outcome = connection->turn.not_request ?: connection->not_requests ?: outcome,
	};

	connection->turn.counted = outcome != TURN_OPEN_AT_END;
	return count_in_windows(connection, &verdict);
}

/* Counts a request that has arrived and that nobody has read. */
__noinline int count_unread(struct connection *connection, __u32 outcome, __u64 end_ns)
{
	if (!connection || connection->outbound || !connection->arrival_ns ||
	    connection->phase == PHASE_ASKING)
		return 0;

	struct verdict verdict = {
		.start_ns = connection->arrival_ns,
		.end_ns = end_ns,
		.outcome = connection->not_requests ?: outcome,
		.unread = true,
	};

	if (outcome != TURN_OPEN_AT_END)
		connection->arrival_ns = 0;
	return count_in_windows(connection, &verdict);
}
