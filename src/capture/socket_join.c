/* Joins the requests and calls that a cut between two windows went through. */
#include <sys/param.h>

#include "base/map.h"
#include "capture/sockets.h"

struct socket_marks sockets_mark(const struct capture *whole)
{
	return (struct socket_marks){ whole->buckets.count, whole->socket_requests.count,
				      whole->socket_calls.count };
}

/* An instant that the head had not reached is the tail's. */
static uint64_t first_instant(uint64_t head_ns, uint64_t tail_ns, uint64_t head_duration_ns)
{
	return head_ns < head_duration_ns ? head_ns : head_duration_ns + tail_ns;
}

/* The tail's weight was drawn for the whole duration, and then cut down to its own. */
#define JOIN_EXTENTS(head, tail)                                                                \
	do {                                                                                    \
		uint64_t whole_ns_ = (head)->duration_ns + (tail)->duration_ns;                 \
		unsigned __int128 weight_ns_ =                                                  \
			(unsigned __int128)(tail)->weight_ns * whole_ns_ / (tail)->duration_ns; \
                                                                                                \
		(tail)->weight_ns =                                                             \
			MIN(weight_ns_, MAX((head)->weight_ns + (tail)->weight_ns, whole_ns_)); \
		(tail)->start_ns = (head)->start_ns;                                            \
		(tail)->duration_ns = whole_ns_;                                                \
		(tail)->earlier_ns = (head)->earlier_ns;                                        \
		(tail)->thread = (head)->thread ?: (tail)->thread;                              \
		(tail)->flags &= (head)->flags | ~EVENT_CLIPPED_START;                          \
	} while (0)

static void join_request(const struct capture_socket_request *head,
			 struct capture_socket_request *tail)
{
	uint64_t cut_ns = head->duration_ns;

	tail->read_ns = first_instant(head->read_ns, tail->read_ns, cut_ns);
	tail->reply_ns = first_instant(head->reply_ns, tail->reply_ns, cut_ns);
	tail->handover_ns = tail->handover_ns ? cut_ns + tail->handover_ns : head->handover_ns;
	tail->received_ns = tail->received_ns ? cut_ns + tail->received_ns : head->received_ns;
	tail->stalled_ns = MAX(head->stalled_ns, tail->stalled_ns);
	if (head->read_ns < cut_ns)
		tail->flags &= ~SOCKET_LEDGER;
	JOIN_EXTENTS(head, tail);
}

static void join_call(const struct capture_socket_call *head, struct capture_socket_call *tail)
{
	uint64_t cut_ns = head->duration_ns;

	tail->answer_ns = first_instant(head->answer_ns, tail->answer_ns, cut_ns);
	tail->received_ns = tail->received_ns ? cut_ns + tail->received_ns : head->received_ns;
	tail->stalled_ns = MAX(head->stalled_ns, tail->stalled_ns);
	JOIN_EXTENTS(head, tail);
}

/* Removes the rows in [from, *to) that were open at their window's end, and moves *to with them. */
#define DROP_OPEN(rows, from, to)                                                            \
	do {                                                                                 \
		size_t kept_ = (from), end_ = *(to);                                         \
                                                                                             \
		for (size_t id_ = (from); id_ < (rows)->count; id_++) {                      \
			if (id_ < end_ && (rows)->items[id_].outcome == OUTCOME_OPEN_AT_END) \
				--*(to);                                                     \
			else                                                                 \
				(rows)->items[kept_++] = (rows)->items[id_];                 \
		}                                                                            \
		(rows)->count = kept_;                                                       \
	} while (0)

/* A provisional row whose reply went on was open until the cut, and gives way to its tail. */
#define REOPEN(head, tail)                                                                  \
	do {                                                                                \
		uint64_t open_ns_ = (tail)->start_ns - (head)->start_ns;                    \
                                                                                            \
		if ((head)->outcome != OUTCOME_OPEN_AT_END && (head)->key == (tail)->key && \
		    open_ns_ >= (head)->duration_ns && open_ns_ <= (tail)->earlier_ns) {    \
			(head)->duration_ns = open_ns_;                                     \
			(head)->weight_ns = MAX((head)->weight_ns, open_ns_);               \
			(head)->outcome = OUTCOME_OPEN_AT_END;                              \
		}                                                                           \
	} while (0)

/* A connection has one turn open at a time. */
#define JOIN_ROWS(rows, from, to, join)                                                         \
	do {                                                                                    \
		_cleanup_(map_deinit) struct map heads_ = {};                                   \
                                                                                                \
		for (size_t id_ = (from); id_ < (rows)->count; id_++) {                         \
			__auto_type row_ = &(rows)->items[id_];                                 \
			size_t head_ = map_value(&heads_, row_->connection);                    \
                                                                                                \
			if (id_ < (to) && (row_->outcome == OUTCOME_OPEN_AT_END ||              \
					   row_->flags & SOCKET_PROVISIONAL)) {                 \
				map_insert(&heads_, row_->connection)->value = id_;             \
			} else if (id_ >= (to) && head_ && row_->flags & EVENT_CLIPPED_START) { \
				REOPEN(&(rows)->items[head_], row_);                            \
				if ((rows)->items[head_].outcome == OUTCOME_OPEN_AT_END)        \
					join(&(rows)->items[head_], row_);                      \
				map_remove(&heads_, row_->connection);                          \
			}                                                                       \
		}                                                                               \
	} while (0)

struct socket_marks sockets_join(struct capture *whole, struct socket_marks earlier,
				 struct socket_marks later)
{
	JOIN_ROWS(&whole->socket_requests, earlier.requests, later.requests, join_request);
	JOIN_ROWS(&whole->socket_calls, earlier.calls, later.calls, join_call);
	DROP_OPEN(&whole->buckets, earlier.buckets, &later.buckets);
	DROP_OPEN(&whole->socket_requests, earlier.requests, &later.requests);
	DROP_OPEN(&whole->socket_calls, earlier.calls, &later.calls);
	return later;
}

/* Returns where the rows from `end` on begin now. */
static size_t add_up_buckets(struct capture *whole, size_t end)
{
	_cleanup_(intern_deinit) struct intern keys = {};
	_cleanup_vec_ __typeof__(whole->buckets) rows = whole->buckets;

	memset(&whole->buckets, 0, sizeof(whole->buckets));
	vec_push(&whole->buckets, rows.items[0]);
	for (const struct capture_bucket *row = rows.items + 1; row < rows.items + end; row++) {
		const uint64_t key[] = { row->low_ns, row->high_ns,
					 map_pair(row->service, row->route),
					 map_pair(row->outcome, row->internal) };
		uint32_t id = intern_bytes(&keys, key, sizeof(key));

		if (id == whole->buckets.count) {
			vec_push(&whole->buckets, *row);
			continue;
		}

		struct capture_bucket *sum = &whole->buckets.items[id];

		sum->count += row->count;
		sum->total_ns += row->total_ns;
		sum->queued_ns += row->queued_ns;
		sum->connections += row->connections;
	}
	for (size_t id = end; id < rows.count; id++)
		vec_push(&whole->buckets, rows.items[id]);
	return 1 + intern_count(&keys);
}

struct socket_marks sockets_spill(struct capture *whole, struct socket_marks latest,
				  struct capture_writer *writer)
{
	capture_move_rows(writer, TABLE_SOCKET_REQUESTS, &whole->socket_requests, latest.requests);
	capture_move_rows(writer, TABLE_SOCKET_CALLS, &whole->socket_calls, latest.calls);
	return (struct socket_marks){ add_up_buckets(whole, latest.buckets), 1, 1 };
}
