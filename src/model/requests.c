#include "model/requests.h"

#include <sys/param.h>

#include "base/units.h"

/* How soon a write must follow a read to be its consequence. */
#define SOON_NS (2 * NS_PER_MS)

static void add_probed(struct request_model *model, uint32_t id)
{
	const struct capture_request *row = &model->facts->capture->requests.items[id];
	uint32_t flow = flows_add(&model->flows, row->thread, row->task);
	uint64_t end_ns = row->start_ns + row->duration_ns;

	vec_push(&model->requests,
		 { .start_ns = row->start_ns,
		   .read_ns = row->start_ns,
		   .handover_ns = row->start_ns,
		   .reply_ns = end_ns,
		   .end_ns = end_ns,
		   .task = row->task,
		   .count = row->left_out + 1,
		   .rows = row->left_out + 1,
		   .row = id,
		   .label = row->label,
		   .thread = row->thread,
		   .flow = flow,
		   .reply_flow = flow,
		   .outcome = row->flags & EVENT_CLIPPED_END     ? OUTCOME_OPEN_AT_END
			      : row->flags & EVENT_CLIPPED_START ? OUTCOME_OPEN_AT_START
								 : OUTCOME_ANSWERED });
}

static uint64_t instant(uint64_t start_ns, uint64_t duration_ns, uint64_t offset_ns)
{
	return start_ns + MIN(offset_ns, duration_ns);
}

static void add_received(struct request_model *model, uint32_t id, uint32_t usual_reader)
{
	const struct capture_socket_request *row =
		&model->facts->capture->socket_requests.items[id];
	uint64_t start_ns = row->start_ns, duration_ns = row->duration_ns;
	uint32_t flow = flows_add(&model->flows, row->thread, row->task);
	uint32_t reply_flow = flows_add(&model->flows, row->reply_thread, row->reply_task) ?: flow;

	/* It was read before the recording. */
	flow = flow ?: reply_flow;
	uint64_t reply_ns = MAX(row->reply_ns, row->read_ns);
	uint64_t handover_ns = reply_flow == flow
				       ? row->read_ns
				       : MIN(MAX(row->handover_ns, row->read_ns), reply_ns);

	vec_push(&model->requests,
		 { .start_ns = start_ns,
		   .read_ns = instant(start_ns, duration_ns, row->read_ns),
		   .received_ns = instant(start_ns, duration_ns, row->received_ns),
		   .handover_ns = instant(start_ns, duration_ns, handover_ns),
		   .reply_ns = instant(start_ns, duration_ns, reply_ns),
		   .end_ns = start_ns + duration_ns,
		   .stalled_ns = row->stalled_ns,
		   .connection = row->connection,
		   .task = row->task,
		   .count = (double)MAX(row->weight_ns, duration_ns) / (double)duration_ns *
			    (row->left_out + 1),
		   .rows = row->left_out + 1,
		   .row = id,
		   .service = row->service,
		   .label = row->route,
		   .thread = row->thread ?: usual_reader,
		   .flow = flow,
		   .reply_flow = reply_flow,
		   .outcome = row->outcome,
		   .internal = row->flags & SOCKET_INTERNAL });
}

/* Fills `by_key` with the requests from sockets. */
static void add_requests(struct request_model *model, struct map *by_key)
{
	const struct capture *capture = model->facts->capture;
	_cleanup_(map_deinit) struct map readers = {}; /* by service, and by process */

	vec_push(&model->requests, {});
	vec_for_each(id, &capture->request_order)
		if (capture->requests.items[*id].left_out != CONTEXT_ONLY)
			add_probed(model, *id);
	for (uint32_t id = capture->threads.count; id-- > 1;)
		map_insert(&readers, map_pair(1, capture->threads.items[id].process))->value = id;
	vec_for_each(row, &capture->socket_requests)
		if (row->thread)
			map_insert(&readers, row->service)->value = row->thread;
	for (uint32_t id = 1; id < capture->socket_requests.count; id++) {
		const struct capture_socket_request *row = &capture->socket_requests.items[id];
		uint32_t process = capture->services.items[row->service].process;

		if (!row->service || !row->duration_ns)
			continue;
		map_insert(by_key, row->key)->value = model->requests.count;
		add_received(model, id,
			     map_value(&readers, row->service)
				     ?: map_value(&readers, map_pair(1, process)));
	}
}

static bool is_within(const struct request *request, const struct call *call)
{
	return request->read_ns <= call->sent_ns && call->sent_ns < request->end_ns;
}

static void add_calls(struct request_model *model, const struct map *by_key)
{
	const struct capture *capture = model->facts->capture;

	vec_push(&model->calls, {});
	for (uint32_t id = 1; id < capture->socket_calls.count; id++) {
		const struct capture_socket_call *row = &capture->socket_calls.items[id];
		uint32_t flow = flows_add(&model->flows, row->thread, row->task);
		uint32_t parent = row->parent_key ? map_value(by_key, row->parent_key) : 0;
		struct call call = {
			.start_ns = row->start_ns - MIN(row->connect_ns, row->start_ns),
			.sent_ns = row->start_ns,
			.answered_ns = instant(row->start_ns, row->duration_ns,
					       MAX(row->answer_ns, row->received_ns)),
			.read_ns = row->start_ns + row->duration_ns,
			.row = id,
			.flow = flow,
			.read_flow =
				flows_add(&model->flows, row->read_thread, row->read_task) ?: flow,
			.peer_request = row->key ? map_value(by_key, row->key) : 0,
		};

		const struct request *peer = &model->requests.items[call.peer_request];

		/* Keys come from sequence numbers, which repeat. */
		if (peer->end_ns < call.start_ns || peer->start_ns > call.read_ns)
			call.peer_request = 0;
		call.request = is_within(&model->requests.items[parent], &call) ? parent : 0;
		vec_push(&model->calls, call);
	}
}

static void measure_peers(struct request_model *model)
{
	const struct capture *capture = model->facts->capture;
	_cleanup_(map_deinit) struct map counts = {};

	vec_for_each(row, &capture->socket_calls) {
		uint64_t peer = (uintptr_t)capture->resources.items[row->peer].name;

		if (row->retransmits || !row->duration_ns)
			continue;
		map_insert(&model->answer_ns, peer)->value += row->weight_ns;
		map_insert(&counts, peer)->value += MAX(row->weight_ns / row->duration_ns, 1);
	}
	map_for_each(entry, &model->answer_ns)
		entry->value /= map_value(&counts, entry->key) ?: 1;
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return COMPARE(a->flow, b->flow) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->type, a->type) ?: COMPARE(a->id, b->id);
}

static void add_mark(struct request_model *model, uint32_t flow, uint64_t time_ns,
		     enum mark_type type, uint32_t id)
{
	if (flow)
		vec_push(&model->marks, { time_ns, flow, id, type });
}

static void add_marks(struct request_model *model)
{
	for (uint32_t id = 1; id < model->requests.count; id++) {
		const struct request *request = &model->requests.items[id];

		if (!request->service)
			continue;
		add_mark(model, request->flow, request->read_ns, MARK_READ, id);
		if (request->reply_flow != request->flow)
			add_mark(model, request->reply_flow, request->handover_ns, MARK_HANDOVER,
				 id);
		if (request->reply_ns < request->end_ns || request->outcome == OUTCOME_ANSWERED)
			add_mark(model, request->reply_flow, request->reply_ns, MARK_REPLY, id);
	}
	for (uint32_t id = 1; id < model->calls.count; id++) {
		const struct call *call = &model->calls.items[id];

		add_mark(model, call->flow, call->sent_ns, MARK_CALL, id);
		if (model->facts->capture->socket_calls.items[call->row].read_thread)
			add_mark(model, call->read_flow, call->read_ns, MARK_ANSWER, id);
	}
	vec_sort(&model->marks, compare_marks);
}

static bool may_follow(const struct request_model *model, const struct mark *answer,
		       const struct mark *send)
{
	const struct call *call = &model->calls.items[answer->id];

	return send->flow == answer->flow &&
	       send->time_ns - answer->time_ns < SOON_NS + (call->read_ns - call->sent_ns) / 4 &&
	       is_within(&model->requests.items[mark_request(model, send)], call);
}

/*
 * An event loop may read several requests before it calls out for the first, so the request that it
 * read last is weak evidence. What it sends soon after it has read an answer is strong evidence. It
 * may read several answers first, and then acts on them in their order.
 */
static void find_callers_by_answers(struct request_model *model, const struct mark *marks,
				    size_t count)
{
	_cleanup_free_ bool *certain = xcalloc(model->calls.count, sizeof(*certain));
	_cleanup_vec_ VEC(const struct mark *) sends = {};
	size_t unpaired = 0;

	for (size_t i = count; i--;) {
		const struct mark *mark = &marks[i];

		if (mark->type == MARK_REPLY || (mark->type == MARK_CALL && certain[mark->id]))
			vec_push(&sends, mark);
		/* After one answer, a reply and then a call: the connection has gone to the next
		 * request. */
		if (mark->type == MARK_ANSWER && unpaired < sends.count &&
		    (!i || mark[-1].type != MARK_ANSWER) &&
		    sends.items[sends.count - 1]->type == MARK_REPLY &&
		    may_follow(model, mark, sends.items[sends.count - 1]))
			unpaired = sends.count - 1;
		while (mark->type == MARK_ANSWER && unpaired < sends.count && !certain[mark->id]) {
			const struct mark *send = sends.items[unpaired++];

			certain[mark->id] = may_follow(model, mark, send);
			if (certain[mark->id])
				model->calls.items[mark->id].request = mark_request(model, send);
		}
	}
}

/* The calls that are left belong to the request that their flow was last seen to work for. */
static void find_other_callers(struct request_model *model)
{
	const struct mark *marks = model->marks.items;

	for (size_t i = 1; i < model->marks.count; i++) {
		uint32_t id = mark_request(model, &marks[i - 1]);

		if (marks[i].type != MARK_CALL || marks[i].flow != marks[i - 1].flow)
			continue;

		struct call *call = &model->calls.items[marks[i].id];

		if (!call->request && is_within(&model->requests.items[id], call))
			call->request = id;
	}
}

/*
 * A runtime's HTTP client writes a call in one task and reads its answer in another, and nothing
 * shows the handler that they wake. So all the tasks of a process are taken as one event loop.
 */
static void find_callers_across_tasks(struct request_model *model)
{
	const struct capture_thread *threads = model->facts->capture->threads.items;
	_cleanup_vec_ VEC(struct mark) marks = {};

	vec_for_each(mark, &model->marks) {
		const struct call *call =
			&model->calls.items[mark->type == MARK_CALL || mark->type == MARK_ANSWER
						    ? mark->id
						    : 0];

		if (flow_is_task(&model->flows, mark->flow) &&
		    (mark->type == MARK_REPLY || call->flow != call->read_flow))
			vec_push(&marks, { mark->time_ns,
					   threads[flow_thread(&model->flows, mark->flow)].process,
					   mark->id, mark->type });
	}
	vec_sort(&marks, compare_marks);
	find_callers_by_answers(model, marks.items, marks.count);
}

/* The reply to the releasing request may go out first, and one request may release many. */
static void find_releases(struct request_model *model)
{
	const struct mark *read = NULL;

	vec_for_each(mark, &model->marks) {
		if (mark->type != MARK_REPLY) {
			read = mark->type == MARK_READ ? mark : NULL;
			continue;
		}

		struct request *request = &model->requests.items[mark->id];

		if (read && read->flow == mark->flow && mark->time_ns - read->time_ns < SOON_NS &&
		    model->requests.items[read->id].start_ns > request->read_ns)
			request->released_by = read->id;
	}
}

struct request_model *request_model_create(const struct model *facts)
{
	struct request_model *model = xcalloc(1, sizeof(*model));
	_cleanup_(map_deinit) struct map by_key = {};

	model->facts = facts;
	model->workers = xcalloc(facts->capture->services.count, sizeof(*model->workers));
	flows_init(&model->flows, facts);
	add_requests(model, &by_key);
	add_calls(model, &by_key);
	flows_index(&model->flows);
	measure_peers(model);
	add_marks(model);
	find_callers_by_answers(model, model->marks.items, model->marks.count);
	find_other_callers(model);
	find_callers_across_tasks(model);
	find_releases(model);
	return model;
}

void request_model_destroy(struct request_model *model)
{
	for (size_t id = 0; id < model->facts->capture->services.count; id++)
		vec_deinit(&model->workers[id].threads);
	free(model->workers);
	flows_deinit(&model->flows);
	vec_deinit(&model->requests);
	vec_deinit(&model->calls);
	vec_deinit(&model->marks);
	vec_deinit(&model->phases);
	vec_deinit(&model->awaited);
	map_deinit(&model->answer_ns);
	free(model);
}

uint32_t request_of_flow(const struct request_model *model, uint32_t flow, uint64_t time_ns)
{
	const struct mark *marks = model->marks.items;
	size_t after = 0;

	for (size_t end = model->marks.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if ((COMPARE(marks[middle].flow, flow)
			     ?: COMPARE(marks[middle].time_ns, time_ns)) <= 0)
			after = middle + 1;
		else
			end = middle;
	}

	uint32_t id =
		after && marks[after - 1].flow == flow ? mark_request(model, &marks[after - 1]) : 0;

	return time_ns < model->requests.items[id].end_ns ? id : 0;
}

const char *request_label(const struct request_model *model, const struct request *request)
{
	const struct capture *capture = model->facts->capture;
	uint32_t literal = request->service ? 0 : capture->requests.items[request->row].literal;

	return capture->labels.items[literal ?: request->label].text;
}
