#include "agent/agent.h"

#include <sys/param.h>

#include "agent/analyzer.h"
#include "agent/http/server.h"
#include "agent/http/token.h"
#include "agent/interval/feed.h"
#include "base/units.h"
#include "host/signals.h"
#include "render/message.h"

/* A cut costs a stack for every parked thread, so requests that end close together share one. */
#define MIN_CHUNK_NS (250 * NS_PER_MS)

struct agent {
	const struct agent_options *options;
	struct self_metrics self_metrics;
	struct mailbox mailbox;
	struct sinks sinks;
	struct analyzer *analyzer;
	struct server *server;
	struct feed *feed;
	uint64_t interval_end_ns;
};

static struct error *cut(struct agent *agent, bool ends_interval, bool last)
{
	struct chunk *chunk;

	TRY(feed_cut(agent->feed, last, &chunk));
	chunk->ends_interval = ends_interval;
	analyzer_add(agent->analyzer, chunk);
	return NULL;
}

/* The interval's end, or that of a request for a profile before it. */
static uint64_t next_cut_ns(struct agent *agent)
{
	uint64_t cut_ns = feed_cut_ns(agent->feed);
	uint64_t wanted_ns =
		MAX(mailbox_next_end_ns(&agent->mailbox, cut_ns), cut_ns + MIN_CHUNK_NS);

	return wanted_ns <= agent->interval_end_ns - MIN_CHUNK_NS ? wanted_ns
								  : agent->interval_end_ns;
}

static struct error *record(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct recorder_progress progress = {};

	while (!stop_signal_is_pending()) {
		feed_wake_at(agent->feed, next_cut_ns(agent));
		TRY(feed_poll(agent->feed, &progress));
		/* A name or a cgroup may come back, but an id will not. */
		if (progress.target_gone && options->target.ids.count) {
			message_note("the target is gone");
			break;
		}

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		bool ends_interval = now_ns >= agent->interval_end_ns;

		if (now_ns >= next_cut_ns(agent))
			TRY(cut(agent, ends_interval, false));
		while (agent->interval_end_ns <= now_ns)
			agent->interval_end_ns += options->interval_ns;
	}
	return cut(agent, true, true);
}

static void announce(const struct agent *agent)
{
	const struct agent_options *options = agent->options;
	_cleanup_free_ char *target = target_describe(&options->target);
	const char *folder = options->folder;
	_cleanup_free_ char *own_token = xasprintf("%s/" TOKEN_FILE_NAME, folder);

	if (agent->server)
		message_note("serving http://%s/metrics to the bearer of the token in %s",
			     server_address(agent->server), options->token_file ?: own_token);
	if (agent->sinks.flight)
		message_note(
			"keeping captures in %s; read them with `wallprof report %s --since HH:MM`",
			folder, folder);
	message_note("recording %s (%zu threads), in intervals of %s", target,
		     feed_thread_count(agent->feed), format_duration(options->interval_ns).text);
}

/* Its token needs a block of the disk, which the captures may have filled. */
static struct error *start_server(struct agent *agent)
{
	struct error *error = server_start(agent->server);

	if (!agent->sinks.flight || !flight_free_space(agent->sinks.flight, error))
		return error;
	error_destroy(error);
	return server_start(agent->server);
}

/* What a wrong option can spoil comes before the BPF programs. */
static struct error *start(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct recorder_options recorder = options->recorder;

	TRY(mailbox_init(&agent->mailbox));
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (options->push[server].url)
			TRY(pusher_create(server, options, &agent->self_metrics.push[server],
					  &agent->sinks.pushers[server]));
	if (strcasecmp(options->listen, "none") != 0)
		TRY(server_create(options, &agent->mailbox, &agent->self_metrics, &agent->server));

	recorder.target = &options->target;
	recorder.unattended = true;
	TRY(feed_create(&recorder, &agent->feed));
	if (options->keep_ns)
		TRY(flight_create(options, &agent->self_metrics, &agent->sinks.flight));
	TRY(analyzer_create(options, &agent->sinks, &agent->analyzer));
	TRY(feed_start(agent->feed));
	agent->interval_end_ns = feed_cut_ns(agent->feed) + options->interval_ns;
	agent->self_metrics.analyzed_ns = feed_cut_ns(agent->feed);
	return agent->server ? start_server(agent) : NULL;
}

/* Upstream first, so that each stage is flushed into the next. */
static void agent_deinit(struct agent *agent)
{
	feed_destroyp(&agent->feed);
	analyzer_destroyp(&agent->analyzer);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (agent->sinks.pushers[server])
			pusher_begin_shutdown(agent->sinks.pushers[server]);
	flight_destroyp(&agent->sinks.flight);
	server_destroyp(&agent->server);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		pusher_destroyp(&agent->sinks.pushers[server]);
	mailbox_deinit(&agent->mailbox);
}

struct error *agent_run(const struct agent_options *options)
{
	_cleanup_(agent_deinit) struct agent agent = {
		.options = options,
		.self_metrics = { .start_unix_ns = clock_ns(CLOCK_REALTIME),
				  .threshold_ns = options->recorder.threshold_ns },
		.sinks = { .self_metrics = &agent.self_metrics, .mailbox = &agent.mailbox },
	};

	stop_signals_block(NULL);
	TRY(start(&agent));
	announce(&agent);
	return record(&agent);
}
