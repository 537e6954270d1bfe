#include "agent/interval/interval.h"

#include "diagnose/judge/judge.h"

/* Whoever reads its requests: the socket's first holder may be a supervisor that handed it on. */
static uint32_t service_of_listener(const struct interval *interval, uint32_t id)
{
	const struct capture *capture = interval->view->capture;
	const uint32_t *by_thread = interval->services.by_thread;
	struct id_list requests = buckets_get(&interval->traffic->requests, 1 + id);
	uint32_t holder = 0, reader = 0;

	for (uint32_t thread = 1; thread < capture->threads.count && !holder; thread++)
		if (capture->threads.items[thread].process == capture->services.items[id].process)
			holder = by_thread[thread];
	for (size_t i = 0; i < requests.count && (!reader || reader != holder); i++)
		reader = by_thread[interval->traffic->model->requests.items[requests.ids[i]].thread]
				 ?: reader;
	return reader ?: holder;
}

static void find_listeners(struct interval *interval)
{
	_cleanup_vec_ busy_services busy = traffic_services(interval->traffic);

	vec_for_each(address, &busy) {
		uint32_t service = service_of_listener(interval, address->id);

		if (service)
			vec_push(&interval->listeners, { address->id, service });
	}
}

struct error *interval_create(struct chunk *chunk, const struct view_options *options,
			      const char *pod_logs, struct interval **out)
{
	_cleanup_(interval_destroyp) struct interval *interval = xcalloc(1, sizeof(*interval));

	interval->chunk = chunk_share(chunk);
	if (options)
		interval->options = *options;
	TRY(view_create(chunk->capture, &interval->options, &interval->view));
	services_init(&interval->services, chunk->capture, pod_logs);
	if (chunk->capture->buckets.count > 1 || chunk->capture->socket_requests.count > 1) {
		interval->traffic = traffic_create(interval->view);
		find_listeners(interval);
	}
	*out = take_ptr(&interval);
	return NULL;
}

void interval_destroy(struct interval *interval)
{
	vec_deinit(&interval->listeners);
	traffic_destroyp(&interval->traffic);
	services_deinit(&interval->services);
	view_destroyp(&interval->view);
	chunk_release(interval->chunk);
	free(interval);
}

uint32_t interval_main_listener(const struct interval *interval, uint32_t service)
{
	vec_for_each(listener, &interval->listeners)
		if (listener->service == service)
			return listener->id;
	return 0;
}

static bool is_of_threads(const struct view *view, uint32_t event, const void *threads)
{
	return ((const bool *)threads)[view->capture->events.items[event].thread];
}

struct findings *interval_diagnose_threads(const struct interval *interval, const bool *threads,
					   uint32_t listener)
{
	struct findings *findings = findings_create(interval->view, is_of_threads, threads);

	if (listener)
		diagnosis_rank_by_service(findings, interval->traffic, listener);
	return findings;
}

struct findings *interval_diagnose(const struct interval *interval, uint32_t service)
{
	size_t count = interval->view->capture->threads.count;
	_cleanup_free_ bool *threads = xcalloc(count, sizeof(*threads));

	for (size_t id = 1; id < count; id++)
		threads[id] = interval->services.by_thread[id] == service;
	return interval_diagnose_threads(interval, threads,
					 interval_main_listener(interval, service));
}
