/*
 * Such a request is parked: nobody works for it, and it awaits no call. A slow one can be too, on a
 * timer or for a helper thread. What ends the wait tells them apart: a long poll is answered
 * because another client spoke, or after a long time-out, and its connection does nothing else.
 */
#include "diagnose/requests/long_polls.h"

#include <sys/param.h>

#include "base/units.h"
#include "model/requests/phases.h"
#include "model/user_stack.h"

#define MIN_WAIT_NS (50 * NS_PER_MS)
#define MIN_TIMEOUT_NS (900 * NS_PER_MS)
/* How soon after a wake-up something must happen to be its consequence. */
#define SOON_NS (2 * NS_PER_MS)
#define MOST 0.8

enum ending {
	ENDING_UNKNOWN,
	ENDING_CLIENT, /* input from outside the process */
	ENDING_OWN,    /* a short timer, or another thread's work */
	ENDING_COUNT,
};

/* The parked requests of a connection that has hardly any others, or else of a service. */
struct cohort {
	double all, parked, endings[ENDING_COUNT];
	uint64_t min_ns, max_ns;
	uint64_t first_ns, last_ns, parked_ns; /* of a connection */
	bool holds_threads;
};

struct cohorts {
	struct map places;
	VEC(struct cohort) items;
};

static struct cohort *cohort_of(struct cohorts *cohorts, uint32_t service, uint64_t connection)
{
	struct map_entry *place = map_insert(&cohorts->places, hash_number(connection) + service);

	if (!place->value) {
		vec_push(&cohorts->items, { .min_ns = UINT64_MAX, .first_ns = UINT64_MAX });
		place->value = cohorts->items.count;
	}
	return &cohorts->items.items[place->value - 1];
}

/* The flow's last wait, if it ended just before the instant; or 0. */
static uint32_t wait_before(const struct request_model *model, uint32_t flow, uint64_t time_ns)
{
	enum {
		MAX_EVENTS_BETWEEN = 4
	};
	const struct capture_event *events = model->facts->capture->events.items;
	struct id_list list = flow_events(&model->flows, flow);
	size_t after = MIN(flow_position(&model->flows, flow, time_ns) + 1, list.count);
	uint64_t slack_ns = SOON_NS;

	for (size_t back = 1; back <= MIN(after, MAX_EVENTS_BETWEEN); back++) {
		const struct capture_event *event = &events[list.ids[after - back]];

		if (event->state == STATE_BLOCKED && event_end_ns(event) <= time_ns)
			return time_ns - event_end_ns(event) < slack_ns ? list.ids[after - back]
									: 0;
		slack_ns += event->state == STATE_BLOCKED ? 0 : event->duration_ns;
	}
	return 0;
}

static enum ending what_woke(const struct request_model *model, uint32_t flow, uint64_t time_ns)
{
	enum {
		MAX_HOPS = 3
	};
	const struct capture *capture = model->facts->capture;

	for (int hop = 0; hop < MAX_HOPS; hop++) {
		uint32_t wait = wait_before(model, flow, time_ns);
		const struct capture_event *event = &capture->events.items[wait];
		enum wait_kind kind = model->facts->events[wait].kind;

		if (!wait || event->wake_source == WAKE_UNKNOWN)
			return hop ? ENDING_OWN : ENDING_UNKNOWN;
		if (event->wake_source == WAKE_TIMER ||
		    (capture->resources.items[event->resource].flags & RESOURCE_OUTBOUND))
			return ENDING_OWN;
		if (event->wake_source != WAKE_THREAD ||
		    capture->threads.items[event->waker].process !=
			    capture->threads.items[event->thread].process)
			return kind == KIND_NETWORK || kind == KIND_POLL ? ENDING_CLIENT
									 : ENDING_OWN;
		flow = event->waker;
		time_ns = event_end_ns(event);
	}
	return ENDING_OWN;
}

static enum ending ending_of(const struct request_model *model, const struct request *request)
{
	return what_woke(model, request->reply_flow, request->reply_ns)
		       ?: request->released_by ? ENDING_CLIENT
					       : ENDING_UNKNOWN;
}

enum parking {
	NOT_PARKED,
	PARKED_IN_LOOP,
	PARKED_ON_THREAD,
};

/* In a loop that other requests keep busy, a request waits for its turn, and not by design. */
static bool loop_has_time(const struct request_model *model, const struct request *request)
{
	enum {
		INSTANTS = 8
	};
	int busy = 0;

	for (uint64_t i = 0; i < INSTANTS; i++) {
		uint64_t time_ns = request->start_ns +
				   request_duration_ns(request) / (2 * INSTANTS) * (2 * i + 1);
		uint32_t wait = flow_wait_at(&model->flows, request->reply_flow, time_ns);

		busy += wait ? !is_event_loop_wait(model->facts, wait)
			     : request_of_flow(model, request->reply_flow, time_ns) != 0;
	}
	return busy < INSTANTS / 2;
}

/* The same, from the weights of the loop's waits, where the reader has merged them. */
static bool loop_seems_to_have_time(const struct request_model *model,
				    const struct request *request)
{
	enum {
		MAX_EVENTS = 256
	};
	const struct capture_event *events = model->facts->capture->events.items;
	struct id_list list = flow_events(&model->flows, request->reply_flow);
	size_t first = flow_position(&model->flows, request->reply_flow, request->start_ns);
	uint64_t end_ns = request->end_ns, idle_ns = 0;

	if (first + MAX_EVENTS < list.count)
		end_ns = MIN(end_ns, events[list.ids[first + MAX_EVENTS]].start_ns);
	for (size_t i = first; i < list.count && events[list.ids[i]].start_ns < end_ns; i++)
		if (event_end_ns(&events[list.ids[i]]) > request->start_ns &&
		    is_event_loop_wait(model->facts, list.ids[i]))
			idle_ns += events[list.ids[i]].weight_ns;
	/* Less than half will do, as the samples may be few. */
	return idle_ns > (end_ns - request->start_ns) / 4;
}

static enum parking parking_of(const struct request_model *model, uint32_t id)
{
	const struct request *request = &model->requests.items[id];
	uint64_t duration_ns = request_duration_ns(request), parked_ns = 0;
	uint64_t middle_ns = request->start_ns + duration_ns / 2;

	if (!request->service || duration_ns < MIN_WAIT_NS)
		return NOT_PARKED;

	struct phase_list phases = phases_within(&model->phases, id, 0, request->reply_ns);

	for (const struct phase *phase = phases.items; phases.count--; phase++)
		if (phase->type >= PHASE_HANDOVER && !phase->uploading)
			parked_ns += MIN(phase->to_ns, request->reply_ns) - phase->from_ns;
	if ((double)parked_ns < MOST * (double)duration_ns)
		return NOT_PARKED;

	uint32_t wait = flow_wait_at(&model->flows, request->reply_flow, middle_ns);
	enum wait_kind kind = model->facts->events[wait].kind;

	if (!capture_has_detail(model->facts->capture, request->start_ns, request->end_ns) &&
	    (!wait || is_event_loop_wait(model->facts, wait)))
		return loop_seems_to_have_time(model, request) ? PARKED_IN_LOOP : NOT_PARKED;
	if (phases_within(&model->phases, id, middle_ns, middle_ns + 1).items->type ==
		    PHASE_SHARED ||
	    (wait && is_event_loop_wait(model->facts, wait)))
		return loop_has_time(model, request) ? PARKED_IN_LOOP : NOT_PARKED;
	return wait && (kind == KIND_CONDITION || kind == KIND_CHANNEL) ? PARKED_ON_THREAD
									: NOT_PARKED;
}

static void enrol(struct cohort *cohort, const struct request_model *model,
		  const struct request *request, enum parking parking)
{
	cohort->parked++;
	cohort->parked_ns += request_duration_ns(request);
	cohort->first_ns = MIN(cohort->first_ns, request->start_ns);
	cohort->last_ns = MAX(cohort->last_ns, request->end_ns);
	cohort->holds_threads |= parking == PARKED_ON_THREAD;
	if (request->outcome != OUTCOME_ANSWERED)
		return;
	if (capture_has_detail(model->facts->capture, request->reply_ns, request->reply_ns))
		cohort->endings[ending_of(model, request)]++;
	cohort->min_ns = MIN(cohort->min_ns, request_duration_ns(request));
	cohort->max_ns = MAX(cohort->max_ns, request_duration_ns(request));
}

static bool is_dedicated(const struct cohort *connection)
{
	return connection->parked >= 2 && connection->parked >= MOST * connection->all;
}

/* `others`: the service also answers requests that are not parked. */
static bool waits_by_design(const struct cohort *cohort, bool dedicated, bool others)
{
	const double *endings = cohort->endings;
	double answered = endings[ENDING_UNKNOWN] + endings[ENDING_CLIENT] + endings[ENDING_OWN];

	/*
	 * A wait for a row that an idle transaction holds also ends when another client speaks. But
	 * its client does not come straight back for more of the same.
	 */
	if (cohort->holds_threads &&
	    !(dedicated &&
	      (double)cohort->parked_ns >= MOST * (double)(cohort->last_ns - cohort->first_ns)))
		return false;
	if (answered && endings[ENDING_CLIENT] >= MOST * answered)
		return true;
	if (!others)
		return false;
	if (!cohort->max_ns)
		return !cohort->holds_threads;
	if (!dedicated)
		return false;

	bool even = cohort->max_ns - cohort->min_ns < cohort->min_ns / 10;

	return even ? cohort->min_ns >= MIN_TIMEOUT_NS
		    : endings[ENDING_CLIENT] >= endings[ENDING_OWN];
}

static bool preset_says_so(const struct request_model *model, const struct request *request)
{
	const struct capture *capture = model->facts->capture;
	struct id_list events = flow_events(&model->flows, request->reply_flow);
	size_t position = flow_position(&model->flows, request->reply_flow, request->start_ns);
	uint32_t stack = events.count ? capture->events.items[events.ids[position]].user_stack : 0;

	for (; stack; stack = capture->stacks.items[stack].parent)
		if (rules_match(&model->facts->rules, RULE_LONG_POLL,
				stack_leaf(capture, stack)->name))
			return true;
	return false;
}

static uint64_t likeness(const struct request *request)
{
	return map_pair(request->service, __builtin_clzll(request_duration_ns(request) | 1));
}

/* In a sample, a request may lack the neighbours that would show it. Then most of its like decide.
 */
static void judge_by_like_requests(const struct request_model *model, bool *found)
{
	_cleanup_(map_deinit) struct map leads = {}; /* of the long polls over the others */

	for (uint32_t id = 1; id < model->requests.count; id++)
		map_insert(&leads, likeness(&model->requests.items[id]))->value +=
			found[id] ? 1 : -1;
	for (uint32_t id = 1; id < model->requests.count; id++) {
		const struct request *request = &model->requests.items[id];
		uint32_t wait = flow_wait_at(&model->flows, request->reply_flow,
					     request->start_ns + request_duration_ns(request) / 2);

		found[id] |= (int64_t)map_value(&leads, likeness(request)) > 0 &&
			     (!wait || is_event_loop_wait(model->facts, wait)) &&
			     !capture_has_detail(model->facts->capture, request->start_ns,
						 request->end_ns);
	}
}

bool *long_polls_find(const struct request_model *model)
{
	const struct capture *capture = model->facts->capture;
	const struct request *requests = model->requests.items;
	size_t count = model->requests.count;
	bool *found = xcalloc(count, sizeof(*found));
	_cleanup_free_ uint8_t *parkings = xcalloc(count, sizeof(*parkings));
	_cleanup_free_ struct cohort *services =
		xcalloc(capture->services.count, sizeof(*services));
	struct cohorts connections = {};

	vec_for_each(bucket, &capture->buckets)
		if (bucket->outcome == OUTCOME_ANSWERED && bucket->high_ns <= MIN_WAIT_NS)
			services[bucket->service].all += (double)bucket->count;
	for (uint32_t id = 1; id < count; id++) {
		struct cohort *own =
			cohort_of(&connections, requests[id].service, requests[id].connection);

		own->all += request_local_count(&requests[id]);
		parkings[id] = parking_of(model, id);
		if (parkings[id])
			enrol(own, model, &requests[id], parkings[id]);
	}
	for (uint32_t id = 1; id < count; id++)
		if (parkings[id] && !is_dedicated(cohort_of(&connections, requests[id].service,
							    requests[id].connection)))
			enrol(&services[requests[id].service], model, &requests[id], parkings[id]);
	for (uint32_t id = 1; id < count; id++) {
		const struct cohort *own =
			cohort_of(&connections, requests[id].service, requests[id].connection);
		const struct cohort *service = &services[requests[id].service];

		found[id] = parkings[id] && waits_by_design(is_dedicated(own) ? own : service,
							    is_dedicated(own), service->all > 0);
		found[id] |= parkings[id] == PARKED_IN_LOOP && preset_says_so(model, &requests[id]);
	}
	if (capture->slice_stride)
		judge_by_like_requests(model, found);
	map_deinit(&connections.places);
	vec_deinit(&connections.items);
	return found;
}
