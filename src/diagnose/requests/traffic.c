#include "diagnose/requests/traffic.h"

#include <sys/param.h>

#include "diagnose/grouping.h"
#include "diagnose/requests/long_polls.h"
#include "model/requests/phases.h"

bool requests_were_probed(const struct capture *capture)
{
	return capture->requests.count > 1 || (capture->info.request && *capture->info.request);
}

bool requests_were_traced(const struct capture *capture)
{
	return requests_were_probed(capture) || capture->services.count > 1;
}

static bool is_shown(const struct view *view, const struct request *request)
{
	return request->rows && (view->selected[request->thread] || !request->thread) &&
	       request->start_ns >= view->since_ns && request->start_ns <= view->until_ns;
}

/* The kernel's histograms have no times or threads, so they serve only a whole capture. */
static bool is_whole_capture(const struct view *view)
{
	for (size_t id = 1; id < view->capture->threads.count; id++)
		if (view->capture->threads.items[id].role == THREAD_TARGET && !view->selected[id])
			return false;
	return !view->ranged;
}

struct traffic *traffic_create(const struct view *view)
{
	const struct capture *capture = view->capture;
	struct traffic *traffic = xcalloc(1, sizeof(*traffic));
	struct request_model *model = traffic->model = request_model_create(view->model);
	_cleanup_free_ uint32_t *places =
		xcalloc(MAX(model->requests.count, capture->buckets.count), sizeof(*places));

	phases_build(model);
	traffic->view = traffic->context.view = view;
	traffic->long_polls = long_polls_find(model);
	traffic->context.model = model;
	traffic->context.group_of = xcalloc(capture->events.count, sizeof(uint32_t));
	for (size_t id = 1; id < capture->events.count; id++)
		traffic->context.group_of[id] = capture->events.items[id].state == STATE_BLOCKED;
	group_events(view, traffic->context.group_of);
	traffic->context.findings.of_event = xcalloc(capture->events.count, sizeof(uint32_t));
	for (size_t id = 1; id < model->requests.count; id++)
		places[id] = is_shown(view, &model->requests.items[id])
				     ? 1 + model->requests.items[id].service
				     : 0;
	buckets_fill(&traffic->requests, capture->services.count + 1, places,
		     model->requests.count);

	bool whole = is_whole_capture(view);

	for (size_t id = 1; id < capture->buckets.count; id++)
		places[id] = whole && capture->buckets.items[id].service
				     ? 1 + capture->buckets.items[id].service
				     : 0;
	buckets_fill(&traffic->histogram, capture->services.count + 1, places,
		     capture->buckets.count);
	return traffic;
}

void traffic_destroy(struct traffic *traffic)
{
	buckets_deinit(&traffic->requests);
	buckets_deinit(&traffic->histogram);
	arena_deinit(&traffic->context.findings.arena);
	free(traffic->context.findings.of_event);
	free(traffic->context.group_of);
	free(traffic->long_polls);
	request_model_destroy(traffic->model);
	free(traffic);
}

struct request_scope traffic_main_scope(const struct traffic *traffic)
{
	return (struct request_scope){ .probed = requests_were_probed(
					       traffic->model->facts->capture) };
}

static bool is_all_outside(struct request_scope scope)
{
	return !scope.probed && !scope.service;
}

/* The buckets are in one array, so those of all services are a list too. */
static struct id_list candidates(const struct traffic *traffic, const struct buckets *buckets,
				 struct request_scope scope)
{
	size_t end = traffic->model->facts->capture->services.count + 1;

	if (!is_all_outside(scope))
		return buckets_get(buckets, 1 + scope.service);
	return (struct id_list){ buckets->ids + buckets->first[2],
				 buckets->first[end] - buckets->first[2] };
}

void traffic_list(const struct traffic *traffic, struct request_scope scope, request_ids *ids)
{
	struct id_list list = candidates(traffic, &traffic->requests, scope);

	for (size_t i = 0; i < list.count; i++)
		if (!is_all_outside(scope) || !traffic->model->requests.items[list.ids[i]].internal)
			vec_push(ids, list.ids[i]);
}

void traffic_list_buckets(const struct traffic *traffic, struct request_scope scope,
			  request_ids *ids)
{
	const struct capture *capture = traffic->model->facts->capture;
	struct id_list list = candidates(traffic, &traffic->histogram, scope);

	for (size_t i = 0; i < list.count; i++)
		if (!is_all_outside(scope) || !capture->buckets.items[list.ids[i]].internal)
			vec_push(ids, list.ids[i]);
}

static int busiest_first(const void *left, const void *right)
{
	const struct busy_service *a = left, *b = right;

	return COMPARE(b->outside, a->outside) ?: COMPARE(b->ns, a->ns) ?: COMPARE(a->id, b->id);
}

struct busy_service traffic_weigh(const struct traffic *traffic, uint32_t id)
{
	const struct capture_bucket *rows = traffic->model->facts->capture->buckets.items;
	struct id_list buckets = buckets_get(&traffic->histogram, 1 + id);
	struct busy_service service = { .id = id };

	for (size_t i = 0; i < buckets.count; i++) {
		const struct capture_bucket *bucket = &rows[buckets.ids[i]];

		if (bucket->outcome == OUTCOME_HANDSHAKE)
			continue;
		service.ns += 1 + (double)bucket->total_ns;
		service.outside |= !bucket->internal;
	}
	service.ns += (double)buckets_get(&traffic->requests, 1 + id).count;
	return service;
}

busy_services traffic_services(const struct traffic *traffic)
{
	busy_services services = {};

	for (uint32_t id = 1; id < traffic->view->capture->services.count; id++) {
		struct busy_service service = traffic_weigh(traffic, id);

		if (service.ns > 0)
			vec_push(&services, service);
	}
	vec_sort(&services, busiest_first);
	return services;
}
