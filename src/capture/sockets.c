#include "capture/sockets.h"

#include <sys/param.h>

bool sockets_add_totals(const struct capture *capture, int64_t *total)
{
	bool overflow = false;

	vec_for_each(bucket, &capture->buckets)
		overflow |= __builtin_add_overflow(
			*total, bucket->total_ns + bucket->count + bucket->connections, total);
	vec_for_each(request, &capture->socket_requests)
		overflow |= __builtin_add_overflow(
			*total, request->weight_ns + request->duration_ns + request->earlier_ns,
			total);
	vec_for_each(call, &capture->socket_calls)
		overflow |= __builtin_add_overflow(
			*total, call->weight_ns + call->duration_ns + call->earlier_ns, total);
	return !overflow;
}

static bool request_is_sound(const struct capture_socket_request *request)
{
	uint64_t latest_ns = MAX(MAX(request->read_ns, request->received_ns),
				 MAX(request->handover_ns, request->reply_ns));
	uint64_t ledger_ns = request->read_ns;

	for (int state = 0; state < STATE_COUNT; state++)
		ledger_ns += request->state_ns[state];
	return request->duration_ns &&
	       MAX(latest_ns, request->stalled_ns) <= request->duration_ns &&
	       (!(request->flags & SOCKET_LEDGER) || ledger_ns == request->duration_ns);
}

static bool call_is_sound(const struct capture_socket_call *call)
{
	return call->duration_ns &&
	       MAX(MAX(call->answer_ns, call->received_ns), call->stalled_ns) <= call->duration_ns;
}

struct error *sockets_check(const struct capture *capture)
{
	int64_t total = 0;

	for (size_t id = 1; id < capture->buckets.count; id++) {
		const struct capture_bucket *bucket = &capture->buckets.items[id];

		if (bucket->low_ns >= bucket->high_ns || bucket->queued_ns > bucket->total_ns)
			return error_new("the times of a bucket disagree");
	}
	for (size_t id = 1; id < capture->socket_requests.count; id++)
		if (!request_is_sound(&capture->socket_requests.items[id]))
			return error_new("the times of a request disagree");
	for (size_t id = 1; id < capture->socket_calls.count; id++)
		if (!call_is_sound(&capture->socket_calls.items[id]))
			return error_new("the times of a call disagree");
	return sockets_add_totals(capture, &total) ? NULL : error_new("its times overflow");
}
