/*
 * Each fact about a request claims a stretch of its time, and claims overlap. At each instant the
 * one whose type comes first in enum phase_type holds.
 */
#include "model/requests/phases.h"

#include <sys/param.h>

#include "model/requests/workers.h"

enum {
	PHASE_TYPE_COUNT = PHASE_SHARED + 1
};

static void claim(phase_vec *claims, uint32_t owner, enum phase_type type, uint32_t id,
		  uint64_t from_ns, uint64_t to_ns)
{
	if (owner && from_ns < to_ns)
		vec_push(claims, { from_ns, to_ns, owner, id, type, false });
}

static int compare_claims(const void *left, const void *right)
{
	const struct phase *a = left, *b = right;

	return COMPARE(a->owner, b->owner) ?: COMPARE(a->type, b->type) ?: COMPARE(a->from_ns, b->from_ns) ?: COMPARE(a->id, b->id);
}

static int last_to_end_first(const void *left, const void *right)
{
	const struct phase *a = left, *b = right;

	return COMPARE(a->owner, b->owner) ?: COMPARE(b->to_ns, a->to_ns) ?: COMPARE(a->id, b->id);
}

/* Of calls side by side, the last to be answered holds its owner up for as long as it lasts. */
static void keep_critical_calls(phase_vec *calls)
{
	size_t kept = 0;

	vec_sort(calls, last_to_end_first);
	vec_for_each(call, calls) {
		if (kept && calls->items[kept - 1].owner == call->owner)
			call->to_ns = MIN(call->to_ns, calls->items[kept - 1].from_ns);
		if (call->from_ns < call->to_ns)
			calls->items[kept++] = *call;
	}
	calls->count = kept;
	vec_sort(calls, compare_claims);
}

/* False if the answer came while its reader was busy with something else for the same request. */
static bool is_awaited(const struct request_model *model, const struct call *call)
{
	uint64_t before_ns = call->answered_ns - (call->answered_ns > 0);
	uint32_t wait = flow_wait_at(&model->flows, call->read_flow, before_ns);
	enum wait_kind kind = model->facts->events[wait].kind;
	bool lay_unread = call->read_ns - call->answered_ns > call->answered_ns - call->sent_ns;

	if (flow_is_task(&model->flows, call->read_flow) ||
	    request_of_flow(model, call->read_flow, before_ns) != call->request)
		return true;
	return wait ? kind == KIND_NETWORK || kind == KIND_POLL : !lay_unread;
}

static void claim_calls(struct request_model *model, phase_vec *claims)
{
	for (uint32_t id = 1; id < model->calls.count; id++) {
		const struct call *call = &model->calls.items[id];

		claim(&model->awaited, call->read_flow, PHASE_CALL, id, call->start_ns,
		      call->answered_ns);
		/* One that outlasts the reply, such as a call to a log server, held nothing up. */
		if (call->answered_ns <= model->requests.items[call->request].end_ns &&
		    is_awaited(model, call))
			claim(claims, call->request, PHASE_CALL, id, call->start_ns,
			      call->answered_ns);
	}
	keep_critical_calls(&model->awaited);
	keep_critical_calls(claims);
}

/* A thread or a task that waits for a connection shows so itself, and where. */
static void claim_pools(const struct request_model *model, phase_vec *claims)
{
	for (uint32_t id = 1; id < model->calls.count; id++) {
		const struct call *call = &model->calls.items[id],
				  *before = &model->calls.items[call->after];

		if (call->after && !flow_is_task(&model->flows, call->flow) &&
		    is_event_loop_wait(model->facts,
				       flow_wait_at(&model->flows, call->flow,
						    (before->sent_ns + before->answered_ns) / 2)))
			claim(claims, call->request, PHASE_POOL, id,
			      model->requests.items[call->request].read_ns, call->start_ns);
	}
}

static void claim_own(const struct request_model *model, phase_vec *claims, const struct mark *mark,
		      uint64_t from_ns, uint64_t to_ns)
{
	uint32_t id = mark_request(model, mark);

	/* The flow that handed it over is free for other things. */
	if (mark->flow == model->requests.items[id].reply_flow)
		claim(claims, id, PHASE_OWN, mark->flow, from_ns, to_ns);
}

/* A flow goes on working for a request after it reads, and has been before it writes. */
static void claim_own_time(const struct request_model *model, phase_vec *claims)
{
	vec_for_each(mark, &model->marks) {
		const struct mark *next = mark + 1;
		bool last =
			next == model->marks.items + model->marks.count || next->flow != mark->flow;

		claim_own(model, claims, mark, mark->time_ns, last ? UINT64_MAX : next->time_ns);
		if (!last && (next->type == MARK_CALL || next->type == MARK_REPLY) &&
		    mark->type != MARK_READ)
			claim_own(model, claims, next, mark->time_ns, next->time_ns);
	}
}

static void claim_request(const struct request_model *model, uint32_t id, phase_vec *claims)
{
	const struct request *request = &model->requests.items[id];
	uint64_t stalled_ns = MIN(request->stalled_ns, request->end_ns - request->reply_ns);

	claim(claims, id, PHASE_QUEUED, request->thread, request->start_ns, request->read_ns);
	claim(claims, id, PHASE_CLIENT, request->reply_flow, request->end_ns - stalled_ns,
	      request->end_ns);
	claim(claims, id, request->service && !request->stuck ? PHASE_SHARED : PHASE_OWN,
	      request->reply_flow, request->start_ns, request->end_ns);
	if (request->handover_ns == request->read_ns)
		return;

	uint32_t wait = flow_wait_at(&model->flows, request->reply_flow, request->handover_ns - 1);

	/* A worker that had to be woken was free. */
	claim(claims, id, wait ? PHASE_HANDOVER : PHASE_WORKER, request->reply_flow,
	      request->read_ns, request->handover_ns);
}

static void append(phase_vec *phases, struct phase phase)
{
	struct phase *last = phases->count ? &phases->items[phases->count - 1] : NULL;

	if (last && last->owner == phase.owner && last->type == phase.type &&
	    last->id == phase.id && last->uploading == phase.uploading)
		last->to_ns = phase.to_ns;
	else
		vec_push(phases, phase);
}

/* The claims are those of one request, in order, and one of them covers all of it. */
static void settle(struct request_model *model, const struct phase *claims, const struct phase *end)
{
	const struct request *request = &model->requests.items[claims->owner];
	const struct phase *next[PHASE_TYPE_COUNT];

	for (int type = 0; type < PHASE_TYPE_COUNT; type++) {
		while (claims < end && claims->type < type)
			claims++;
		next[type] = claims;
	}
	for (uint64_t now_ns = request->start_ns; now_ns < request->end_ns;) {
		bool uploading = now_ns < request->received_ns;
		uint64_t until_ns = uploading ? request->received_ns : request->end_ns;

		for (int type = 0; type < PHASE_TYPE_COUNT; type++) {
			while (next[type] < end && next[type]->type == type &&
			       next[type]->to_ns <= now_ns)
				next[type]++;

			const struct phase *first = next[type];

			if (first == end || first->type != type)
				continue;
			until_ns = MIN(until_ns,
				       first->from_ns > now_ns ? first->from_ns : first->to_ns);
			if (first->from_ns > now_ns)
				continue;
			append(&model->phases, (struct phase){ now_ns, until_ns, first->owner,
							       first->id, type, uploading });
			break;
		}
		now_ns = until_ns;
	}
}

void phases_build(struct request_model *model)
{
	_cleanup_vec_ phase_vec claims = {};

	workers_find(model);
	workers_find_pools(model);
	claim_calls(model, &claims);
	claim_pools(model, &claims);
	claim_own_time(model, &claims);
	for (uint32_t id = 1; id < model->requests.count; id++)
		claim_request(model, id, &claims);
	vec_sort(&claims, compare_claims);
	for (size_t first = 0, end = 0; first < claims.count; first = end) {
		while (end < claims.count && claims.items[end].owner == claims.items[first].owner)
			end++;
		settle(model, claims.items + first, claims.items + end);
	}
}

struct phase_list phases_within(const phase_vec *phases, uint32_t owner, uint64_t from_ns,
				uint64_t to_ns)
{
	const struct phase *items = phases->items;
	size_t first = 0, end = phases->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if ((COMPARE(items[middle].owner, owner)
			     ?: COMPARE(items[middle].to_ns, from_ns)) <= 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < phases->count && items[end].owner == owner && items[end].from_ns < to_ns)
		end++;
	return (struct phase_list){ first < end ? items + first : NULL, end - first };
}
