#include "agent/interval/feed.h"

#include "base/units.h"

struct feed {
	struct recorder *recorder;
	struct capture_writer *writer;
	uint64_t cut_ns;
	uint64_t unix_lead_ns; /* of real time over monotonic time, at the cut */
};

struct error *feed_create(const struct recorder_options *options, struct feed **out)
{
	_cleanup_(feed_destroyp) struct feed *feed = xcalloc(1, sizeof(*feed));
	struct recorder_options continuous = *options;

	continuous.continuous = continuous.no_source_lines = true;
	TRY(recorder_create(&continuous, &feed->recorder));
	*out = take_ptr(&feed);
	return NULL;
}

void feed_destroy(struct feed *feed)
{
	recorder_destroyp(&feed->recorder);
	capture_writer_destroyp(&feed->writer);
	free(feed);
}

static void mark_cut(struct feed *feed)
{
	feed->cut_ns = clock_ns(CLOCK_MONOTONIC);
	feed->unix_lead_ns = clock_ns(CLOCK_REALTIME) - feed->cut_ns;
}

struct error *feed_start(struct feed *feed)
{
	feed->writer = capture_writer_create_direct();
	TRY(recorder_start(feed->recorder, feed->writer, 0));
	mark_cut(feed);
	return NULL;
}

uint64_t feed_cut_ns(const struct feed *feed)
{
	return feed->cut_ns;
}

size_t feed_thread_count(const struct feed *feed)
{
	return recorder_thread_count(feed->recorder);
}

struct error *feed_poll(struct feed *feed, struct recorder_progress *progress)
{
	return recorder_poll(feed->recorder, progress);
}

void feed_wake_at(struct feed *feed, uint64_t time_ns)
{
	recorder_wake_at(feed->recorder, time_ns);
}

struct error *feed_cut(struct feed *feed, bool last, struct chunk **out)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *next = NULL;
	_cleanup_(capture_writer_destroyp) struct capture_writer *finished = NULL;
	struct capture *capture = NULL;
	uint64_t unix_lead_ns = feed->unix_lead_ns;

	if (!last)
		next = capture_writer_create_direct();
	mark_cut(feed);

	struct error *error = recorder_cut(feed->recorder, next, 0, &capture);

	finished = feed->writer;
	feed->writer = take_ptr(&next);
	if (error)
		return error;
	*out = chunk_create(capture, capture->info.start_unix_ns - unix_lead_ns);
	(*out)->last = last;
	return NULL;
}
