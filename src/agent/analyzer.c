#include "agent/digest.h"

#include <ctype.h>
#include <malloc.h>
#include <sys/param.h>

#include "agent/metrics/meter.h"
#include "agent/worker.h"
#include "capture/merge.h"
#include "render/message.h"

enum {
	MAX_QUEUED_PIECES = 16,
	MAX_LOGGED_NOTES = 20,
};

struct digest {
	const struct agent_options *options;
	struct outlets outlets;
	struct worker *worker;
	struct meter meter;
	VEC(struct piece *) pieces; /* in order: this interval's, and those that orders need */
	size_t undigested;          /* how many of the last are this interval's */
	struct intern logged_notes;
	bool failing, losing;
};

/* The pieces from `first` on, as one. */
static struct error *join_pieces(const struct digest *digest, size_t first, struct piece **out)
{
	struct piece *const *pieces = digest->pieces.items;

	if (first + 1 == digest->pieces.count) {
		*out = piece_share(pieces[first]);
		return NULL;
	}

	_cleanup_(merger_destroyp) struct merger *merger = merger_create();

	for (size_t i = first; i < digest->pieces.count; i++)
		TRY(merger_add(merger, pieces[i]->capture, pieces[i]->start_ns));
	*out = piece_create(merger_finish(merger), pieces[first]->start_ns);
	return NULL;
}

static bool is_ordered(const struct order *order, const struct service *service)
{
	for (enum service_label label = 0; label < LABEL_COUNT; label++)
		if (order->labels[label] &&
		    strcmp(order->labels[label], service->labels[label]) != 0)
			return false;
	return true;
}

static struct error *fill_order(const struct digest *digest, struct order *order)
{
	_cleanup_(piece_releasep) struct piece *whole = NULL;
	_cleanup_(view_destroyp) struct view *view = NULL;
	_cleanup_(services_deinit) struct services services = {};
	_cleanup_vec_ VEC(uint32_t) chosen = {};
	size_t first = 0;

	while (first < digest->pieces.count &&
	       piece_end_ns(digest->pieces.items[first]) <= order->start_ns)
		first++;
	if (first == digest->pieces.count || digest->pieces.items[first]->start_ns >= order->end_ns)
		return error_new("nothing was recorded in that time");
	TRY(join_pieces(digest, first, &whole));

	const struct capture *capture = whole->capture;
	const struct view_options range = {
		.since_ns = MAX(order->start_ns, whole->start_ns) - whole->start_ns,
		.until_ns = order->end_ns - whole->start_ns,
		.show_idle = order->show_idle,
	};

	TRY(view_create(capture, &range, &view));
	services_init(&services, capture, digest->options->pod_logs);
	for (uint32_t id = 1; id < capture->events.count; id++) {
		uint32_t service = services.by_thread[capture->events.items[id].thread];

		if (service && is_ordered(order, &services.all.items[service]))
			vec_push(&chosen, id);
	}
	return excerpt_create(view, (struct id_list){ chosen.items, chosen.count }, &order->options,
			      &order->profile);
}

/* Profiles are capped as metrics are: the services without a row of their own go as one. */
static struct error *push_services(const struct digest *digest, struct pusher *pusher,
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

		groups[id] = rows[service] == &digest->meter.table.overflow ? count : service;
	}
	buckets_fill(&events, count + 1, groups, capture->events.count);
	for (uint32_t group = 1; group <= count; group++)
		TRY(pusher_add(pusher, group < count ? &services->all.items[group] : &overflow,
			       view, buckets_get(&events, group)));
	return NULL;
}

static void count_recording(struct digest *digest, const struct capture *capture)
{
	struct vitals *vitals = digest->outlets.vitals;
	_cleanup_free_ char *loss_note = profile_loss_note(capture);

	vitals->recorded_ns += capture->info.window_ns;
	vitals->events += capture->events.count - 1;
	vitals->threshold_ns =
		capture->thresholds.items[capture->thresholds.count - 1].threshold_ns;
	vitals->services = digest->meter.table.rows.count;
	vitals->overflowed_services = digest->meter.table.overflowed;
	vitals->digested_ns = clock_ns(CLOCK_MONOTONIC);
	vec_for_each(loss, &capture->losses) {
		vitals->lost_events += loss->events;
		vitals->lost_ns += loss->lost_ns;
	}
	warn_once(&digest->losing, loss_note ? error_new("%s", loss_note) : NULL);
}

/* Such as a missing capability. Those that start with a count are news of one interval only. */
static void log_notes(struct digest *digest, const struct capture *capture)
{
	for (size_t id = 1; id < capture->notes.count; id++) {
		const char *text = capture->notes.items[id].text;
		size_t logged = intern_count(&digest->logged_notes);

		if (logged < MAX_LOGGED_NOTES && !isdigit((uint8_t)*text) &&
		    intern_text(&digest->logged_notes, text) > logged)
			message_warning("%s", text);
	}
}

static void post_metrics(const struct digest *digest)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	series_write(&digest->meter.table, out);
	fclose(out);
	board_post_metrics(digest->outlets.board, text);
}

/* The interval is judged whole: a piece may be too short to tell idle waits from harmful ones. */
static struct error *digest_interval(struct digest *digest)
{
	static const struct view_options everything;
	_cleanup_(piece_releasep) struct piece *interval = NULL;
	_cleanup_(view_destroyp) struct view *view = NULL;
	_cleanup_(services_deinit) struct services services = {};

	TRY(join_pieces(digest, digest->pieces.count - digest->undigested, &interval));
	if (digest->outlets.flight)
		flight_add(digest->outlets.flight, interval);
	TRY(view_create(interval->capture, &everything, &view));
	services_init(&services, interval->capture, digest->options->pod_logs);

	_cleanup_free_ struct series **rows =
		meter_add(&digest->meter, view, &services, piece_end_ns(interval));

	post_metrics(digest);
	count_recording(digest, interval->capture);
	log_notes(digest, interval->capture);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (digest->outlets.pushers[server])
			TRY(push_services(digest, digest->outlets.pushers[server], view, &services,
					  rows));
	return NULL;
}

static void release_unneeded(struct digest *digest)
{
	uint64_t needed_ns = board_earliest_start_ns(digest->outlets.board);
	struct piece **pieces = digest->pieces.items;
	size_t done = 0;

	while (done < digest->pieces.count - digest->undigested &&
	       piece_end_ns(pieces[done]) <= needed_ns)
		piece_release(pieces[done++]);
	digest->pieces.count -= done;
	memmove(pieces, pieces + done, digest->pieces.count * vec_item_size(&digest->pieces));
}

static void take_piece(void *context, void *item)
{
	struct digest *digest = context;
	struct piece *piece = item;
	struct board *board = digest->outlets.board;

	vec_push(&digest->pieces, piece);
	digest->undigested++;
	for (struct order *order;
	     (order = board_next_due(board, piece->last ? UINT64_MAX : piece_end_ns(piece)));) {
		order->error = fill_order(digest, order);
		board_mark_filled(board, order);
	}
	if (piece->ends_interval) {
		struct error *error =
			error_wrap(digest_interval(digest), "cannot digest an interval");

		digest->outlets.vitals->lost_windows += error != NULL;
		warn_once(&digest->failing, error);
		digest->undigested = 0;
	}
	release_unneeded(digest);
	/* Or one busy minute would set the resident size for good. */
	malloc_trim(0);
}

static void drop_piece(void *context, void *item)
{
	struct digest *digest = context;

	digest->outlets.vitals->lost_windows++;
	piece_release(item);
}

struct error *digest_create(const struct agent_options *options, const struct outlets *outlets,
			    struct digest **out)
{
	_cleanup_(digest_destroyp) struct digest *digest = xcalloc(1, sizeof(*digest));

	digest->options = options;
	digest->outlets = *outlets;
	digest->meter.table.max_services = options->max_services;
	digest->meter.table.expire_ns = options->expire_ns;
	post_metrics(digest);
	TRY(worker_create(
		&(struct worker_job){ "digest", MAX_QUEUED_PIECES, take_piece, drop_piece, digest },
		&digest->worker));
	*out = take_ptr(&digest);
	return NULL;
}

void digest_add(struct digest *digest, struct piece *piece)
{
	worker_add(digest->worker, piece, 1);
}

void digest_destroy(struct digest *digest)
{
	worker_destroyp(&digest->worker);
	vec_for_each(piece, &digest->pieces)
		piece_release(*piece);
	vec_deinit(&digest->pieces);
	meter_deinit(&digest->meter);
	intern_deinit(&digest->logged_notes);
	free(digest);
}
