/* Which request each event lies in. */
#include "capture/capture.h"

uint64_t capture_flow(const struct capture *capture, uint32_t thread, uint64_t task)
{
	return task ? hash_number(task) + capture->threads.items[thread].process : thread;
}

static uint64_t flow_of(const struct capture *capture, const struct capture_request *request)
{
	return capture_flow(capture, request->thread, request->task);
}

static uint64_t end_of(const struct capture_request *request)
{
	return request->start_ns + request->duration_ns;
}

static int compare_requests(const void *left, const void *right, void *context)
{
	const struct capture *capture = context;
	const struct capture_request *a = &capture->requests.items[*(const uint32_t *)left];
	const struct capture_request *b = &capture->requests.items[*(const uint32_t *)right];

	return COMPARE(flow_of(capture, a), flow_of(capture, b))
		       ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a, b);
}

static void order_requests(struct capture *capture)
{
	__typeof__(capture->request_order) *order = &capture->request_order;
	const struct capture_request *outer = NULL;
	size_t kept = 0;

	order->count = 0;
	for (uint32_t id = 1; id < capture->requests.count; id++)
		vec_push(order, id);
	if (order->count)
		qsort_r(order->items, order->count, sizeof(uint32_t), compare_requests, capture);
	vec_for_each(id, order) {
		const struct capture_request *request = &capture->requests.items[*id];

		if (outer && flow_of(capture, outer) == flow_of(capture, request) &&
		    request->start_ns < end_of(outer)) {
			if (!(outer->flags & EVENT_CLIPPED_END) ||
			    (request->flags & EVENT_CLIPPED_END))
				continue;
			/* A call that never ended may have been left by an exception. */
			kept--;
		}
		order->items[kept++] = *id;
		outer = request;
	}
	order->count = kept;
}

size_t capture_request_place(const struct capture *capture, uint64_t flow, uint64_t time_ns)
{
	const uint32_t *order = capture->request_order.items;
	const struct capture_request *requests = capture->requests.items;
	size_t after = 0;

	for (size_t end = capture->request_order.count; after < end;) {
		size_t middle = after + (end - after) / 2;
		const struct capture_request *request = &requests[order[middle]];

		if ((COMPARE(flow_of(capture, request), flow)
			     ?: COMPARE(request->start_ns, time_ns)) <= 0)
			after = middle + 1;
		else
			end = middle;
	}
	return after && flow_of(capture, &requests[order[after - 1]]) == flow ? after : 0;
}

static uint32_t request_at(const struct capture *capture, uint64_t flow, uint64_t time_ns)
{
	size_t place = capture_request_place(capture, flow, time_ns);
	uint32_t id = place ? capture->request_order.items[place - 1] : 0;

	return time_ns < end_of(&capture->requests.items[id]) ? id : 0;
}

void capture_join_requests(struct capture *capture)
{
	order_requests(capture);
	for (size_t id = 1; capture->request_order.count && id < capture->events.count; id++) {
		struct capture_event *event = &capture->events.items[id];
		uint64_t time_ns = event->start_ns + event->duration_ns / 2;

		if (event->task)
			event->request = request_at(
				capture, capture_flow(capture, event->thread, event->task),
				time_ns);
		if (!event->request && !(event->flags & EVENT_TASK))
			event->request = request_at(capture, event->thread, time_ns);
	}
}
