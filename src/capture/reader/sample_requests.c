#include "capture/reader/sample_requests.h"

#include <sys/param.h>

#include "base/units.h"

/* A connection that pauses for so long may hold a lock meanwhile. */
#define PAUSE_NS (10 * NS_PER_MS)
/* A request of this length may be a long poll, which shows in what its connection does next. */
#define LONG_NS (50 * NS_PER_MS)

enum {
	SEQUELS = 2,
	/* So many labels of probed requests, the first that were seen, keep exact counts. */
	COUNTED_LABELS = 32,
	QUERIES_BEFORE_PAUSE = 8,
	/* Whether a thread ever calls a peer says whether its waits for that one are idle. */
	FIRST_CALLS = 4,
};

/* Of one thread's probed requests. */
struct history {
	uint32_t last_kept;
	uint64_t end_ns;
	size_t dropped; /* since then; the latest are in `recent`, as a ring */
	struct capture_request recent[QUERIES_BEFORE_PAUSE];
};

void request_sampler_init(struct request_sampler *sampler, struct capture *capture,
			  struct detail *detail, uint64_t context_rows)
{
	*sampler = (struct request_sampler){ .capture = capture,
					     .detail = detail,
					     .probed.detail = detail,
					     .served.detail = detail,
					     .probed_allowance.rows = context_rows,
					     .served_allowance.rows = context_rows,
					     .sequel_allowance.rows = context_rows,
					     .call_allowance.rows = context_rows };
}

void request_sampler_deinit(struct request_sampler *sampler)
{
	strata_deinit(&sampler->probed);
	strata_deinit(&sampler->served);
	map_deinit(&sampler->keys);
	map_deinit(&sampler->owed);
	map_deinit(&sampler->pairs);
	vec_deinit(&sampler->instants);
	map_deinit(&sampler->histories);
	arena_deinit(&sampler->arena);
}

#define SPAN_OF(row) ((struct time_span){ (row)->start_ns, (row)->start_ns + (row)->duration_ns })

static struct request_facts probed_facts(uint32_t id, const struct capture_request *request)
{
	unsigned int clipped = request->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END);

	return (struct request_facts){ SPAN_OF(request), id, 0,
				       MIN(request->label, COUNTED_LABELS + 1) << 2 | clipped };
}

static struct request_facts served_facts(uint32_t id, const struct capture_socket_request *request)
{
	return (struct request_facts){ SPAN_OF(request), id, request->service,
				       request->outcome << 1 |
					       !(request->flags & SOCKET_INTERNAL) };
}

void probed_survey(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;
	struct request_facts facts = probed_facts(id, &row->requests);

	sampler->probed_allowance.table_rows = id;
	strata_count(&sampler->probed, &facts);
}

void served_survey(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;
	struct request_facts facts = served_facts(id, &row->socket_requests);

	sampler->served_allowance.table_rows = sampler->sequel_allowance.table_rows = id;
	strata_count(&sampler->served, &facts);
}

void calls_survey(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;

	sampler->call_allowance.table_rows = id;
	detail_count(sampler->detail, SPAN_OF(&row->socket_calls), REQUEST_COST);
}

DEFINE_ORDER_THEN(compare_instants, struct event_instant, flow, time_ns)

/* As capture_join_requests() will look for them. */
void requests_index_events(struct request_sampler *sampler)
{
	const struct capture *capture = sampler->capture;

	if (!sampler->probed_allowance.table_rows)
		return;
	vec_for_each(event, &capture->events) {
		uint64_t time_ns = event->start_ns + event->duration_ns / 2;

		if (event->task)
			vec_push(&sampler->instants,
				 { capture_flow(capture, event->thread, event->task), time_ns });
		if (!(event->flags & EVENT_TASK))
			vec_push(&sampler->instants, { event->thread, time_ns });
	}
	vec_sort(&sampler->instants, compare_instants);
}

/* An event is judged by whether it lies in a probed request. */
static bool holds_event(const struct request_sampler *sampler,
			const struct capture_request *request)
{
	const struct event_instant *all = sampler->instants.items;
	const struct event_instant start = {
		capture_flow(sampler->capture, request->thread, request->task), request->start_ns
	};
	size_t first = 0;

	for (size_t high = sampler->instants.count; first < high;) {
		size_t middle = first + (high - first) / 2;

		if (compare_instants(&all[middle], &start) < 0)
			first = middle + 1;
		else
			high = middle;
	}
	return first < sampler->instants.count && all[first].flow == start.flow &&
	       all[first].time_ns < request->start_ns + request->duration_ns;
}

static void keep_probed(struct capture *capture, struct history *history,
			struct capture_request request, uint32_t weight)
{
	request.left_out = (int32_t)(weight - 1);
	history->last_kept = capture->requests.count;
	vec_push(&capture->requests, request);
}

/* They say what an idle transaction has locked. */
static void keep_queries_before_pause(struct request_sampler *sampler, struct history *history,
				      uint32_t id, struct time_span pause)
{
	if (!history->dropped || pause.to_ns < pause.from_ns + PAUSE_NS ||
	    !detail_touches(sampler->detail, pause) ||
	    !allowance_take(&sampler->probed_allowance, id))
		return;
	if (history->dropped <= QUERIES_BEFORE_PAUSE)
		sampler->capture->requests.items[history->last_kept].before_gap = false;
	for (size_t i = history->dropped - MIN(history->dropped, QUERIES_BEFORE_PAUSE);
	     i < history->dropped; i++)
		keep_probed(sampler->capture, history, history->recent[i % QUERIES_BEFORE_PAUSE],
			    0);
	history->dropped = 0;
}

void probed_keep(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;
	const struct capture_request *request = &row->requests;
	struct request_facts facts = probed_facts(id, request);
	uint32_t weight = strata_weight(&sampler->probed, &facts);
	struct map_entry *entry = map_insert(&sampler->histories, request->thread);
	struct history *history = entry->pointer ?: arena_alloc(&sampler->arena, sizeof(*history));

	entry->pointer = history;
	if (request->flags & REQUEST_QUERY)
		keep_queries_before_pause(sampler, history, id,
					  (struct time_span){ history->end_ns, request->start_ns });
	history->end_ns = facts.span.to_ns;
	if (weight || holds_event(sampler, request) ||
	    detail_needs(sampler->detail, facts.span, id, &sampler->probed_allowance)) {
		keep_probed(sampler->capture, history, *request, weight);
		history->dropped = 0;
		return;
	}
	sampler->capture->requests.items[history->last_kept].before_gap = history->last_kept != 0;
	history->recent[history->dropped++ % QUERIES_BEFORE_PAUSE] = *request;
}

void served_keep(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;
	struct request_facts facts = served_facts(id, &row->socket_requests);
	uint32_t weight = strata_weight(&sampler->served, &facts);
	uint64_t connection = row->socket_requests.connection;
	struct map_entry *owed = map_find(&sampler->owed, connection);
	bool is_sequel = owed != NULL;

	if (owed && !--owed->value)
		map_remove(&sampler->owed, connection);
	if (!weight && !is_sequel &&
	    !detail_needs(sampler->detail, facts.span, id, &sampler->served_allowance))
		return;
	if (row->socket_requests.duration_ns >= LONG_NS &&
	    (weight || (is_sequel && allowance_take(&sampler->sequel_allowance, id))))
		map_insert(&sampler->owed, connection)->value = SEQUELS;

	struct capture_socket_request *kept = vec_add(&sampler->capture->socket_requests);

	*kept = row->socket_requests;
	kept->left_out = (int32_t)(weight - 1);
	if (weight)
		map_insert(&sampler->keys, kept->key);
}

void calls_keep(void *context, uint32_t id, const union capture_row *row)
{
	struct request_sampler *sampler = context;
	const struct capture_socket_call *call = &row->socket_calls;
	uint64_t pair = hash_number((uintptr_t)sampler->capture->resources.items[call->peer].name) +
			map_pair(call->outcome, call->read_thread ?: call->thread);

	if (map_insert(&sampler->pairs, pair)->value++ < FIRST_CALLS ||
	    detail_needs(sampler->detail, SPAN_OF(call), id, &sampler->call_allowance) ||
	    (map_find(&sampler->keys, call->parent_key) &&
	     allowance_take(&sampler->call_allowance, id)))
		vec_push(&sampler->capture->socket_calls, *call);
}
