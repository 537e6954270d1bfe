#include "probe/calls.h"

#include "probe/presence.h"

enum {
	MAX_DEPTH = 4096,
	MAX_CALLERS_OF_QUERY = 4,
};

struct flow_state {
	VEC(struct call) open; /* outermost first */
	/* From where PostgreSQL has reported the open query: parse, bind, execute. */
	uint64_t reporters[MAX_CALLERS_OF_QUERY];
	size_t reporter_count;
	uint64_t report_sp;
};

static struct call *innermost(const struct flow_state *flow)
{
	return flow->open.count ? &flow->open.items[flow->open.count - 1] : NULL;
}

static void pop(struct flow_state *flow)
{
	free(flow->open.items[--flow->open.count].query);
}

static void abandon(struct calls *calls, struct flow_state *flow)
{
	calls->abandoned++;
	pop(flow);
}

static void finish(struct calls *calls, struct flow_state *flow, const struct hit *end)
{
	calls->total_ns += end->time_ns - innermost(flow)->start.time_ns;
	calls->handler(calls->context, innermost(flow), end);
	pop(flow);
}

static const char *name_of(struct calls *calls, int32_t number)
{
	while (calls->names.count <= (size_t)number)
		vec_push(&calls->names,
			 attach_log_function(calls->log, (int32_t)calls->names.count).name);
	return calls->names.items[number];
}

static void take_text(struct call *call, const struct hit *hit)
{
	if (call->query || !hit->text_length)
		return;
	call->query = xstrndup(hit->text, hit->text_length);
	call->query_cut = hit->text_cut;
}

static void begin(struct calls *calls, struct flow_state *flow, const struct hit *hit)
{
	bool is_named = hit->site.role == SITE_ENTRY || hit->site.role == SITE_START;

	if (flow->open.count == MAX_DEPTH) {
		calls->abandoned++;
		return;
	}
	vec_push(&flow->open, { .start = *hit,
				.name = is_named ? name_of(calls, hit->site.value) : NULL,
				.depth = flow->open.count });
	take_text(innermost(flow), hit);
}

/* Stacks grow down, so a call whose frame lay below the thread's present one is over. */
static void abandon_below(struct calls *calls, struct flow_state *flow, uint64_t sp)
{
	while (flow->open.count && (int64_t)(innermost(flow)->start.sp - sp) < 0)
		abandon(calls, flow);
}

static bool shares_frame(const struct call *call, const struct hit *hit)
{
	return call && call->start.sp == hit->sp &&
	       call->start.return_address == hit->return_address;
}

static void enter(struct calls *calls, struct flow_state *flow, const struct hit *hit)
{
	abandon_below(calls, flow, hit->sp);

	const struct call *outer = innermost(flow);
	bool jumped = shares_frame(outer, hit) && outer->start.site.tail_calls;

	for (size_t i = flow->open.count; jumped && i-- && flow->open.items[i].start.sp == hit->sp;)
		jumped = flow->open.items[i].start.site.value != hit->site.value;
	/* The compiler split the function, and one part goes on into the other. */
	if (jumped && outer->name == name_of(calls, hit->site.value))
		return;
	while (!jumped && flow->open.count && innermost(flow)->start.sp == hit->sp)
		abandon(calls, flow);
	begin(calls, flow, hit);
}

static void leave(struct calls *calls, struct flow_state *flow, const struct hit *hit)
{
	abandon_below(calls, flow, hit->sp);
	while (shares_frame(innermost(flow), hit))
		finish(calls, flow, hit);
}

/* Whether a report of activity is one more step of the query that is open. */
static bool continues_query(const struct flow_state *flow, const struct hit *hit)
{
	const char *query = innermost(flow)->query ?: "";

	for (size_t i = 0; i < flow->reporter_count; i++)
		if (flow->reporters[i] == hit->return_address)
			return false;
	return hit->has_text && flow->reporter_count < MAX_CALLERS_OF_QUERY &&
	       strlen(query) == hit->text_length && memcmp(query, hit->text, hit->text_length) == 0;
}

/* In a pipeline, one query follows another with no idleness between. */
static void report_activity(struct calls *calls, struct flow_state *flow, const struct hit *hit)
{
	if (flow->open.count && !continues_query(flow, hit))
		finish(calls, flow, hit);
	if (!hit->has_text)
		return;
	if (!flow->open.count) {
		flow->reporter_count = 0;
		begin(calls, flow, hit);
	}
	innermost(flow)->only_prepares = false;
	flow->reporters[flow->reporter_count++] = hit->return_address;
	flow->report_sp = hit->sp;
}

static void dispatch(struct calls *calls, struct flow_state *flow, const struct hit *hit)
{
	switch (hit->site.role) {
	case SITE_ENTRY:
	case SITE_MARIADB:
	case SITE_MYSQL:
		enter(calls, flow, hit);
		break;
	case SITE_RETURN:
	case SITE_AFTER_CALL:
		leave(calls, flow, hit);
		break;
	case SITE_START:
		/* An error may skip the second probe, and nothing else would ever end the call. */
		if (flow->open.count)
			abandon(calls, flow);
		begin(calls, flow, hit);
		break;
	case SITE_END:
		if (flow->open.count)
			finish(calls, flow, hit);
		break;
	case SITE_PG_ACTIVITY:
		report_activity(calls, flow, hit);
		break;
	case SITE_PG_PLAN:
		/* Only a Parse message makes a plan in the very frame that reported the query. */
		if (flow->open.count && hit->sp == flow->report_sp)
			innermost(flow)->only_prepares = true;
		break;
	default:
		if (flow->open.count)
			take_text(innermost(flow), hit);
	}
}

static void free_flow(struct flow_state *flow)
{
	if (!flow)
		return;
	while (flow->open.count)
		pop(flow);
	vec_deinit(&flow->open);
	free(flow);
}

static void forget_flows(struct calls *calls)
{
	map_for_each(entry, &calls->flows)
		free_flow(entry->pointer);
	map_deinit(&calls->flows);
}

static uint64_t flow_key(const struct hit *hit)
{
	return hit->site.in_task ? hash_number(hit->task_address) + hit->pid : hit->thread_key;
}

void calls_take(struct calls *calls, const struct hit *hit)
{
	uint64_t key = flow_key(hit);

	/* What was lost may have ended any open call, and begun another in its place. */
	if ((int32_t)(hit->lost - calls->lost) > 0) {
		calls->lost = hit->lost;
		forget_flows(calls);
	}

	struct map_entry *entry = map_insert(&calls->flows, key);
	struct flow_state *flow = entry->pointer =
		entry->pointer ?: take_ptr(&calls->spare) ?: xcalloc(1, sizeof(*flow));

	calls->hits++;
	calls->has_tasks |= hit->site.in_task;
	calls->return_hits += hit->site.role == SITE_RETURN;
	dispatch(calls, flow, hit);
	if (flow->open.count)
		return;
	map_remove(&calls->flows, key);
	free_flow(calls->spare);
	calls->spare = flow;
}

void calls_take_late(struct calls *calls, const struct hit *hit)
{
	struct flow_state *flow = map_pointer(&calls->flows, flow_key(hit));
	bool returns = hit->site.role == SITE_RETURN || hit->site.role == SITE_AFTER_CALL;

	for (size_t i = 0; flow && i < flow->open.count; i++) {
		struct call *call = &flow->open.items[i];

		if (call->settled || call->start.site.role != SITE_ENTRY ||
		    !shares_frame(call, hit))
			continue;
		/* Another entry in the same frame is a jump out of the call, or the next call. */
		if (!returns && hit->site.value != call->start.site.value)
			continue;
		call->settled = true;
		call->gone = !returns;
		call->seen_ns = hit->time_ns;
	}
}

bool calls_may_be_open(const struct calls *calls, uint64_t thread_key)
{
	return calls->has_tasks || map_find(&calls->flows, thread_key);
}

void calls_look_for_open(struct calls *calls, uint64_t now_ns)
{
	map_for_each(entry, &calls->flows) {
		struct flow_state *flow = entry->pointer;

		vec_for_each(call, &flow->open) {
			enum presence presence =
				call->settled ? PRESENCE_UNKNOWN
					      : presence_of_call(calls->log, &call->start);

			if (presence != PRESENCE_UNKNOWN)
				call->gone = presence == PRESENCE_GONE;
			if (presence == PRESENCE_ON_STACK)
				call->seen_ns = now_ns;
		}
	}
}

void calls_visit_open(struct calls *calls)
{
	map_for_each(entry, &calls->flows) {
		const struct flow_state *flow = entry->pointer;

		vec_for_each(call, &flow->open) {
			if (call->gone)
				calls->abandoned++;
			else
				calls->handler(calls->context, call, NULL);
		}
	}
}

void calls_deinit(struct calls *calls)
{
	forget_flows(calls);
	free_flow(calls->spare);
	vec_deinit(&calls->names);
}
