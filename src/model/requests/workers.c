#include "model/requests/workers.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"

/* How soon one thing must follow another to be its consequence. */
#define SOON_NS (2 * NS_PER_MS)
#define STUCK_NS (200 * NS_PER_MS)
#define MOST 0.55

enum {
	/* An event loop reads a request while it has another in hand more often than this. */
	OVERLAP_DIVISOR = 20,
};

struct service_use {
	double busy_ns, queued_ns;
	uint64_t first_ns, last_ns, reads, overlaps;
};

static void add_read(struct request_model *model, const struct request *request,
		     struct service_use *use)
{
	struct workers *workers = &model->workers[request->service];

	if (!workers->threads.count ||
	    workers->threads.items[workers->threads.count - 1] != request->flow)
		vec_push(&workers->threads, request->flow);
	use->busy_ns += request->count * (double)(request->end_ns - request->read_ns);
	use->queued_ns += request->count * (double)(request->read_ns - request->start_ns);
	use->first_ns = use->reads++ ? MIN(use->first_ns, request->start_ns) : request->start_ns;
	use->last_ns = MAX(use->last_ns, request->end_ns);
}

/* No thread is idle in these. A subscriber awaits its peer too, beside an event loop's long polls.
 */
static bool may_hold_request(const struct model *facts, uint32_t wait,
			     const struct request *request, bool in_loop)
{
	const struct capture_event *event = &facts->capture->events.items[wait];
	const struct event_class *class = &facts->events[wait];

	if (!wait || event->start_ns < request->read_ns)
		return false;
	if (class->kind == KIND_DEADLOCK || class->operation == OP_FSYNC ||
	    class->operation == OP_WRITE ||
	    (class->kind == KIND_LOCK && (!may_be_semaphore(class->operation) || event->holder)))
		return true;
	return facts->capture->resources.items[event->resource].flags & RESOURCE_OUTBOUND &&
	       (event->flags & EVENT_CLIPPED_START ? !in_loop
						   : event->start_ns - request->read_ns < STUCK_NS);
}

/* Another program that waits on the service's port, such as a health check that it started. */
static bool is_client(const struct model *facts, uint32_t thread,
		      const struct capture_service *service)
{
	const struct capture *capture = facts->capture;
	uint32_t resource = capture->events.items[facts->last_wait[thread]].resource;
	const char *peer = capture->resources.items[resource].name ?: "";

	return strcmp(capture_thread_process(capture, thread)->comm,
		      capture->processes.items[service->process].comm) != 0 &&
	       !strcmp(strrchr(peer, ':') ?: peer,
		       strrchr(service->listen, ':') ?: service->listen);
}

static bool is_of_service(const struct model *facts, uint32_t thread, const struct request *request)
{
	const struct capture *capture = facts->capture;
	const struct capture_process *own = capture_thread_process(capture, thread);
	const struct capture_service *service = &capture->services.items[request->service];

	return own == capture_thread_process(capture, request->thread) ||
	       (!request->flow &&
		own->parent_pid == capture->processes.items[service->process].pid &&
		!is_client(facts, thread, service));
}

/* Only a reply shows which thread a request was handed to. Without one, each stuck thread has one.
 */
static void find_stuck_workers(struct request_model *model)
{
	const struct model *facts = model->facts;
	const struct capture *capture = facts->capture;
	_cleanup_vec_ VEC(uint32_t) stuck = {};

	for (uint32_t thread = 1; thread < capture->threads.count; thread++)
		if (facts->events[facts->last_wait[thread]].kind != KIND_CONDITION &&
		    capture->events.items[facts->last_wait[thread]].duration_ns >= STUCK_NS)
			vec_push(&stuck, thread);
	vec_for_each(request, &model->requests) {
		if (request->outcome != OUTCOME_OPEN_AT_END || !request->service ||
		    request->reply_ns < request->end_ns ||
		    request->end_ns - request->read_ns < STUCK_NS)
			continue;

		bool in_loop =
			is_event_loop_wait(facts, flow_wait_at(&model->flows, request->thread,
							       request->end_ns - STUCK_NS / 2));

		/* The thread that read it is working on it. */
		if (request->flow && !in_loop)
			continue;
		vec_for_each(thread, &stuck) {
			if (!is_of_service(facts, *thread, request) ||
			    !may_hold_request(facts, facts->last_wait[*thread], request, in_loop))
				continue;
			request->reply_flow = *thread;
			*thread = 0;
			request->stuck = true;
			break;
		}
	}
}

struct answer {
	uint64_t peer, read_ns;
	uint32_t call;
};

typedef VEC(struct answer) answer_vec;

static int compare_answers(const void *left, const void *right)
{
	const struct answer *a = left, *b = right;

	return COMPARE(a->peer, b->peer) ?: COMPARE(a->read_ns, b->read_ns) ?: COMPARE(a->call, b->call);
}

static bool was_delayed(const struct request_model *model, const struct call *call)
{
	return call->request && call->start_ns > model->requests.items[call->request].read_ns +
							 SOON_NS +
							 (call->read_ns - call->sent_ns) / 2;
}

static uint64_t peer_of(const struct capture *capture, const struct call *call)
{
	const struct capture_socket_call *row = &capture->socket_calls.items[call->row];

	return hash_number((uintptr_t)capture->resources.items[row->peer].name) +
	       capture->threads.items[row->thread].process;
}

static uint64_t soon_after_ns(const struct call *call)
{
	return MIN(SOON_NS, (call->read_ns - call->sent_ns) / 4);
}

/* The call of another request to that peer whose answer was read just before this one left, or 0.
 */
static uint32_t call_before(const struct request_model *model, const answer_vec *answers,
			    const struct call *call)
{
	const struct answer start = { peer_of(model->facts->capture, call), call->start_ns, 0 };
	size_t after = 0;

	for (size_t high = answers->count; after < high;) {
		size_t middle = after + (high - after) / 2;

		if (compare_answers(&answers->items[middle], &start) < 0)
			after = middle + 1;
		else
			high = middle;
	}
	if (!after || answers->items[after - 1].peer != start.peer)
		return 0;

	const struct call *before = &model->calls.items[answers->items[after - 1].call];

	return before->request != call->request &&
			       call->start_ns - before->read_ns <= soon_after_ns(before)
		       ? answers->items[after - 1].call
		       : 0;
}

/*
 * A proxy parks a request until a connection is free, and then its call leaves just as another's
 * answer has come. That may be chance for one call, but not for most of those that are late,
 * unless answers come all the time.
 */
void workers_find_pools(struct request_model *model)
{
	const struct capture *capture = model->facts->capture;
	_cleanup_vec_ answer_vec answers = {};
	/* By peer. */
	_cleanup_(map_deinit) struct map delayed = {};
	_cleanup_(map_deinit) struct map following = {};
	_cleanup_(map_deinit) struct map chance_ns = {};

	for (uint32_t id = 1; id < model->calls.count; id++) {
		const struct call *call = &model->calls.items[id];

		vec_push(&answers, { peer_of(capture, call), call->read_ns, id });
		map_insert(&chance_ns, peer_of(capture, call))->value += soon_after_ns(call);
	}
	vec_sort(&answers, compare_answers);
	vec_for_each(call, &model->calls) {
		if (!was_delayed(model, call))
			continue;
		call->after = call_before(model, &answers, call);
		map_insert(&delayed, peer_of(capture, call))->value++;
		map_insert(&following, peer_of(capture, call))->value += call->after != 0;
	}
	vec_for_each(call, &model->calls) {
		uint64_t peer = peer_of(capture, call);
		double chance = 1 - exp(-(double)map_value(&chance_ns, peer) /
					(double)(capture->detail_ns ?: capture->info.window_ns ?: 1));

		if ((double)map_value(&following, peer) <
			    (MOST + (1 - MOST) * chance) * (double)map_value(&delayed, peer) ||
		    chance > MOST)
			call->after = 0;
	}
}

void workers_find(struct request_model *model)
{
	size_t count = model->facts->capture->services.count;
	_cleanup_free_ struct service_use *uses = xcalloc(count, sizeof(*uses));
	const struct request *before = model->requests.items;

	find_stuck_workers(model);
	vec_for_each(mark, &model->marks) {
		if (mark->type != MARK_READ)
			continue;

		const struct request *request = &model->requests.items[mark->id];
		struct service_use *use = &uses[request->service];

		add_read(model, request, use);
		use->overlaps +=
			flow_is_task(&model->flows, request->flow) ||
			request->reply_flow != request->flow ||
			(before->flow == request->flow && before->reply_ns > request->read_ns);
		before = request;
	}
	for (size_t id = 1; id < count; id++) {
		struct workers *workers = &model->workers[id];
		double span_ns = (double)(uses[id].last_ns - uses[id].first_ns);

		if (!uses[id].reads || uses[id].overlaps > uses[id].reads / OVERLAP_DIVISOR) {
			vec_deinit(&workers->threads);
			continue;
		}
		workers->busy = MIN(uses[id].busy_ns / span_ns / (double)workers->threads.count, 1);
		workers->queue_length = uses[id].queued_ns / span_ns;
	}
}
