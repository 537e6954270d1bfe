#include "record/sockets/socket_turns.h"

#include <sys/param.h>

/* The part of a turn that lies in the window. */
struct extent {
	uint64_t start_ns, duration_ns, weight_ns, earlier_ns;
	uint16_t flags;
};

static struct extent extent_of(const struct window *window, const struct turn_record *record)
{
	uint64_t whole_ns = MAX(record->end_ns - record->turn.start_ns, 1);
	uint64_t start_ns = MAX(record->turn.start_ns, window->start_ns);
	uint64_t duration_ns = MAX(record->end_ns, start_ns + 1) - start_ns;
	/* The kernel side moves a start from before the recording to its first instant. */
	bool clipped = record->turn.start_ns <= window->start_ns;

	return (struct extent){
		.start_ns = start_ns,
		.duration_ns = duration_ns,
		.weight_ns = whole_ns >= record->threshold_ns
				     ? duration_ns
				     : (uint64_t)((unsigned __int128)record->threshold_ns *
						  duration_ns / whole_ns),
		.earlier_ns = start_ns - record->turn.start_ns,
		.flags = (clipped ? EVENT_CLIPPED_START : 0) |
			 (record->outcome == TURN_OPEN_AT_END ? EVENT_CLIPPED_END : 0) |
			 (record->internal ? SOCKET_INTERNAL : 0) |
			 (record->first ? SOCKET_FIRST : 0) | (record->tls ? SOCKET_TLS : 0) |
			 (record->turn.provisional ? SOCKET_PROVISIONAL : 0) |
			 (record->multiplexed ? SOCKET_MULTIPLEXED : 0) |
			 (record->turn.connecting ? SOCKET_UNCONNECTED : 0),
	};
}

static uint64_t offset_of(const struct extent *extent, uint64_t time_ns)
{
	return MIN(MAX(time_ns, extent->start_ns) - extent->start_ns, extent->duration_ns);
}

/* For an instant that is 0 until it is reached. */
static uint64_t reached_at(const struct extent *extent, uint64_t time_ns)
{
	return time_ns ? offset_of(extent, time_ns) : extent->duration_ns;
}

static void split_time(const struct turn *turn, struct capture_socket_request *row)
{
	uint64_t left_ns = row->duration_ns - row->read_ns;

	for (int state = STATE_COUNT - 1; state >= STATE_RUNNABLE; state--) {
		uint64_t before_ns = turn->waited_ns[state - 1];
		uint64_t after_ns = MAX(turn->waited_by_end_ns[state - 1], before_ns);

		row->state_ns[state] = MIN(after_ns - before_ns, left_ns);
		left_ns -= row->state_ns[state];
	}
	row->state_ns[STATE_RUNNING] = left_ns;
	row->flags |= SOCKET_LEDGER;
}

static bool write_request(struct socket_names *names, const struct turn_record *record)
{
	const struct window *window = names->recorder->window;
	const struct turn *turn = &record->turn;
	const struct extent extent = extent_of(window, record);
	struct capture_socket_request row = {
		.start_ns = extent.start_ns - window->start_ns,
		.duration_ns = extent.duration_ns,
		.weight_ns = extent.weight_ns,
		.earlier_ns = extent.earlier_ns,
		.read_ns = reached_at(&extent, turn->read_ns),
		.received_ns = offset_of(&extent, turn->received_ns),
		.handover_ns = reached_at(&extent, MAX(turn->handover_ns, turn->read_ns)),
		.reply_ns = reached_at(&extent, turn->reply_ns),
		.stalled_ns = MIN(turn->stalled_ns, extent.duration_ns),
		.task = turn->task,
		.reply_task = turn->reply_task,
		.connection = record->connection,
		.key = turn->key,
		.request_bytes = turn->request_bytes,
		.reply_bytes = turn->reply_bytes,
		.service = socket_names_service(names, record->endpoint),
		.route = socket_names_route(names, turn->route),
		.thread = socket_names_thread(names, turn->thread),
		.reply_thread = socket_names_thread(names, turn->reply_thread),
		.flags = extent.flags,
		.outcome = record->outcome,
	};

	if (!row.service)
		return false;
	if (turn->has_ledger && row.thread && record->outcome == TURN_ANSWERED &&
	    turn->read_ns >= window->start_ns)
		split_time(turn, &row);
	capture_add(window->writer, TABLE_SOCKET_REQUESTS, &row);
	return true;
}

static bool write_call(struct socket_names *names, const struct turn_record *record)
{
	const struct window *window = names->recorder->window;
	const struct turn *turn = &record->turn;
	const struct extent extent = extent_of(window, record);
	uint32_t read_thread = socket_names_thread(names, turn->reply_thread);
	const struct capture_socket_call row = {
		.start_ns = extent.start_ns - window->start_ns,
		.duration_ns = extent.duration_ns,
		.weight_ns = extent.weight_ns,
		.earlier_ns = extent.earlier_ns,
		.connect_ns = turn->connect_ns,
		.answer_ns = reached_at(&extent, turn->reply_ns),
		.received_ns = reached_at(
			&extent, turn->reply_ns ? MAX(turn->received_ns, turn->reply_ns) : 0),
		.stalled_ns = MIN(turn->stalled_ns, extent.duration_ns),
		.task = turn->task,
		.read_task = turn->reply_task,
		.connection = record->connection,
		.key = turn->key,
		.parent_key = turn->parent_key,
		.peer = socket_names_peer(names, record->endpoint),
		/* The writer may have exited in an earlier window. */
		.thread = socket_names_thread(names, turn->thread) ?: read_thread,
		.read_thread = read_thread,
		.retransmits = record->retransmits,
		.flags = extent.flags,
		.outcome = record->outcome,
	};

	if (!row.peer || !row.thread)
		return false;
	capture_add(window->writer, TABLE_SOCKET_CALLS, &row);
	return true;
}

static bool is_unknown(const struct socket_names *names, uint64_t thread_key)
{
	return thread_key && !socket_names_thread(names, thread_key);
}

bool socket_turn_write(struct socket_names *names, const struct turn_record *record, bool last_try)
{
	if (!last_try && (is_unknown(names, record->turn.thread) ||
			  is_unknown(names, record->turn.reply_thread)))
		return false;
	return record->outbound ? write_call(names, record) : write_request(names, record);
}
