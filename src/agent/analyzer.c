#include "agent/analyzer.h"

#include <ctype.h>
#include <malloc.h>
#include <sys/param.h>

#include "agent/common/worker.h"
#include "agent/metrics/aggregator.h"
#include "agent/metrics/ports.h"
#include "render/message.h"

enum {
	MAX_QUEUED_CHUNKS = 16,
	MAX_LOGGED_NOTES = 20,
};

struct analyzer {
	const struct agent_options *options;
	struct sinks sinks;
	struct worker *worker;
	struct aggregator aggregator;
	/* Oldest first: this interval's, and those that requests need. */
	VEC(struct chunk *) chunks;
	size_t unanalyzed; /* how many of the last are this interval's */
	struct intern logged_notes;
	bool failing, losing;
};

/* The chunks from `first` on, as one. */
static struct error *join_chunks(const struct analyzer *analyzer, size_t first, struct chunk **out)
{
	return chunks_join(analyzer->chunks.items + first, analyzer->chunks.count - first, out);
}

static bool is_requested(const struct profile_request *request, const struct service *service)
{
	for (enum service_label label = 0; label < LABEL_COUNT; label++)
		if (request->labels[label] &&
		    strcmp(request->labels[label], service->labels[label]) != 0)
			return false;
	return true;
}

static struct error *encode_events(const struct interval *interval, struct profile_request *request)
{
	const struct capture *capture = interval->view->capture;
	_cleanup_vec_ VEC(uint32_t) chosen = {};

	for (uint32_t id = 1; id < capture->events.count; id++) {
		uint32_t service = interval->services.by_thread[capture->events.items[id].thread];

		if (service && is_requested(request, &interval->services.all.items[service]))
			vec_push(&chosen, id);
	}
	return encoded_profile_create(interval->view,
				      (struct id_list){ chosen.items, chosen.count },
				      &request->options, &request->profile);
}

static struct error *encode_requests(const struct interval *interval,
				     struct profile_request *request)
{
	const struct traffic *traffic = interval->traffic;
	_cleanup_vec_ request_ids chosen = {};

	vec_for_each(listener, &interval->listeners) {
		struct id_list own = buckets_get(&traffic->requests, 1 + listener->id);

		if (!is_requested(request, &interval->services.all.items[listener->service]))
			continue;
		for (size_t i = 0; i < own.count; i++)
			if (request->show_idle || !traffic->long_polls[own.ids[i]])
				vec_push(&chosen, own.ids[i]);
	}
	return encoded_requests_create(interval->view, traffic,
				       (struct id_list){ chosen.items, chosen.count },
				       &request->options, &request->profile);
}

static struct error *build_profile(const struct analyzer *analyzer, struct profile_request *request)
{
	_cleanup_(chunk_releasep) struct chunk *whole = NULL;
	_cleanup_(interval_destroyp) struct interval *interval = NULL;
	size_t first = 0;

	while (first < analyzer->chunks.count &&
	       chunk_end_ns(analyzer->chunks.items[first]) <= request->start_ns)
		first++;
	if (first == analyzer->chunks.count ||
	    analyzer->chunks.items[first]->start_ns >= request->end_ns)
		return error_new("nothing was recorded in that time");
	TRY(join_chunks(analyzer, first, &whole));

	const struct view_options range = {
		.since_ns = MAX(request->start_ns, whole->start_ns) - whole->start_ns,
		.until_ns = request->end_ns - whole->start_ns,
		.show_idle = request->show_idle,
	};

	TRY(interval_create(whole, &range, analyzer->options->pod_logs, &interval));
	return request->options.kind == PROFILE_REQUEST ? encode_requests(interval, request)
							: encode_events(interval, request);
}

/* Profiles are capped as metrics are: the services without a row of their own go as one. */
static struct error *push_services(const struct analyzer *analyzer, struct pusher *pusher,
				   const struct view *view, const struct services *services,
				   struct series *const *rows)
{
	static const struct service overflow = { .labels = { OVERFLOW_NAME, "", "", "", "" } };
	const struct capture *capture = view->capture;
	size_t count = services->all.count;
	_cleanup_free_ uint32_t *groups = xcalloc(capture->events.count, sizeof(*groups));
	_cleanup_(buckets_deinit) struct buckets events = {};

	for (uint32_t id = 1; id < capture->events.count; id++) {
		uint32_t service = services->by_thread[capture->events.items[id].thread];

		groups[id] =
			rows[service] == &analyzer->aggregator.table.overflow ? count : service;
	}
	buckets_fill(&events, count + 1, groups, capture->events.count);
	for (uint32_t group = 1; group <= count; group++)
		TRY(pusher_add(pusher, group < count ? &services->all.items[group] : &overflow,
			       view, buckets_get(&events, group)));
	return NULL;
}

static void count_recording(struct analyzer *analyzer, const struct capture *capture)
{
	struct self_metrics *self_metrics = analyzer->sinks.self_metrics;
	_cleanup_free_ char *loss_note = profile_loss_note(capture);

	self_metrics->recorded_ns += capture->info.window_ns;
	self_metrics->events += capture->events.count - 1;
	self_metrics->threshold_ns = capture_highest_threshold_ns(capture);
	self_metrics->services = analyzer->aggregator.table.rows.count;
	self_metrics->overflowed_services = analyzer->aggregator.table.overflowed;
	self_metrics->analyzed_ns = clock_ns(CLOCK_MONOTONIC);
	vec_for_each(loss, &capture->losses) {
		self_metrics->lost_events += loss->events;
		self_metrics->lost_ns += loss->lost_ns;
	}
	warn_once(&analyzer->losing, loss_note ? error_new("%s", loss_note) : NULL);
}

/* Such as a missing capability. Those that start with a count are news of one interval only. */
static void log_notes(struct analyzer *analyzer, const struct capture *capture)
{
	for (size_t id = 1; id < capture->notes.count; id++) {
		const char *text = capture->notes.items[id].text;
		size_t logged = intern_count(&analyzer->logged_notes);

		if (logged < MAX_LOGGED_NOTES && !isdigit((uint8_t)*text) &&
		    intern_text(&analyzer->logged_notes, text) > logged)
			message_warning("%s", text);
	}
}

static void post_metrics(const struct analyzer *analyzer)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	series_write(&analyzer->aggregator.table, out);
	fclose(out);
	mailbox_post_metrics(analyzer->sinks.mailbox, text);
}

/* The interval is judged whole: a chunk may be too short to tell idle waits from harmful ones. */
static struct error *analyze_interval(struct analyzer *analyzer)
{
	_cleanup_(chunk_releasep) struct chunk *whole = NULL;
	_cleanup_(interval_destroyp) struct interval *interval = NULL;
	_cleanup_vec_ spike_vec spikes = {};
	struct flight *flight = analyzer->sinks.flight;

	TRY(join_chunks(analyzer, analyzer->chunks.count - analyzer->unanalyzed, &whole));
	if (flight)
		flight_add(flight, whole);
	TRY(interval_create(whole, NULL, analyzer->options->pod_logs, &interval));

	_cleanup_free_ struct series **rows = aggregator_add(
		&analyzer->aggregator, interval->view, &interval->services, chunk_end_ns(whole));

	ports_add(&analyzer->aggregator.table, rows, interval, &spikes);
	for (size_t i = 0; flight && i < spikes.count; i++)
		flight_add_spike(flight, &spikes.items[i]);
	post_metrics(analyzer);
	count_recording(analyzer, whole->capture);
	log_notes(analyzer, whole->capture);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (analyzer->sinks.pushers[server])
			TRY(push_services(analyzer, analyzer->sinks.pushers[server], interval->view,
					  &interval->services, rows));
	return NULL;
}

static void release_unneeded(struct analyzer *analyzer)
{
	uint64_t needed_ns = mailbox_earliest_start_ns(analyzer->sinks.mailbox);
	struct chunk **chunks = analyzer->chunks.items;
	size_t done = 0;

	while (done < analyzer->chunks.count - analyzer->unanalyzed &&
	       chunk_end_ns(chunks[done]) <= needed_ns)
		chunk_release(chunks[done++]);
	analyzer->chunks.count -= done;
	memmove(chunks, chunks + done, analyzer->chunks.count * vec_item_size(&analyzer->chunks));
}

static void take_chunk(void *context, void *item)
{
	struct analyzer *analyzer = context;
	struct chunk *chunk = item;
	struct mailbox *mailbox = analyzer->sinks.mailbox;

	vec_push(&analyzer->chunks, chunk);
	analyzer->unanalyzed++;
	for (struct profile_request *request;
	     (request =
		      mailbox_next_due(mailbox, chunk->last ? UINT64_MAX : chunk_end_ns(chunk)));) {
		request->error = build_profile(analyzer, request);
		mailbox_mark_done(mailbox, request);
	}
	if (chunk->ends_interval) {
		struct error *error =
			error_wrap(analyze_interval(analyzer), "cannot analyse an interval");

		analyzer->sinks.self_metrics->lost_windows += error != NULL;
		warn_once(&analyzer->failing, error);
		analyzer->unanalyzed = 0;
	}
	release_unneeded(analyzer);
	/* Or one busy minute would set the resident size for good. */
	malloc_trim(0);
}

static void drop_chunk(void *context, void *item)
{
	struct analyzer *analyzer = context;

	analyzer->sinks.self_metrics->lost_windows++;
	chunk_release(item);
}

struct error *analyzer_create(const struct agent_options *options, const struct sinks *sinks,
			      struct analyzer **out)
{
	_cleanup_(analyzer_destroyp) struct analyzer *analyzer = xcalloc(1, sizeof(*analyzer));

	analyzer->options = options;
	analyzer->sinks = *sinks;
	analyzer->aggregator.table.max_services = options->max_services;
	analyzer->aggregator.table.expire_ns = options->expire_ns;
	post_metrics(analyzer);
	TRY(worker_create(&(struct worker_job){ "analyzer", MAX_QUEUED_CHUNKS, take_chunk,
						drop_chunk, analyzer },
			  &analyzer->worker));
	*out = take_ptr(&analyzer);
	return NULL;
}

void analyzer_add(struct analyzer *analyzer, struct chunk *chunk)
{
	worker_add(analyzer->worker, chunk, 1);
}

void analyzer_destroy(struct analyzer *analyzer)
{
	worker_destroyp(&analyzer->worker);
	vec_for_each(chunk, &analyzer->chunks)
		chunk_release(*chunk);
	vec_deinit(&analyzer->chunks);
	aggregator_deinit(&analyzer->aggregator);
	intern_deinit(&analyzer->logged_notes);
	free(analyzer);
}
