#include "agent/agent.h"

#include "agent/analyzer.h"
#include "agent/http/server.h"
#include "agent/http/token.h"
#include "base/units.h"
#include "host/signals.h"
#include "render/message.h"

/* A cut costs a stack for every parked thread, so requests that end close together share one. */
#define MIN_CHUNK_NS (250 * NS_PER_MS)
/* Every mmap and fork on the host wakes the recorder, and a wake-up costs more than its work. */
#define MIN_POLL_GAP_NS (10 * NS_PER_MS)

struct agent {
	const struct agent_options *options;
	struct self_metrics self_metrics;
	struct mailbox mailbox;
	struct sinks sinks;
	struct analyzer *analyzer;
	struct server *server;
	struct recorder *recorder;

	struct capture_writer *writer;
	uint64_t unix_lead_ns; /* of real time over monotonic time, at the window's start */
	uint64_t cut_ns, interval_end_ns;
};

static void mark_window_start(struct agent *agent)
{
	agent->cut_ns = clock_ns(CLOCK_MONOTONIC);
	agent->unix_lead_ns = clock_ns(CLOCK_REALTIME) - agent->cut_ns;
}

/* Windows are written to no file: a slow or full disk must cost nothing but the flight recorder. */
static struct error *cut(struct agent *agent, bool ends_interval, bool last)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *next = NULL;
	_cleanup_(capture_writer_destroyp) struct capture_writer *finished = NULL;
	struct capture *capture = NULL;
	uint64_t unix_lead_ns = agent->unix_lead_ns;

	if (!last)
		TRY(capture_writer_create_in_memory(&next));
	mark_window_start(agent);

	struct error *error = recorder_cut(agent->recorder, next, 0, &capture);

	finished = agent->writer;
	agent->writer = take_ptr(&next);
	if (error)
		return error;

	struct chunk *chunk = chunk_create(capture, capture->info.start_unix_ns - unix_lead_ns);

	chunk->ends_interval = ends_interval;
	chunk->last = last;
	analyzer_add(agent->analyzer, chunk);
	return NULL;
}

static bool request_needs_cut(struct agent *agent, uint64_t now_ns)
{
	return now_ns >= agent->cut_ns + MIN_CHUNK_NS &&
	       now_ns + MIN_CHUNK_NS <= agent->interval_end_ns &&
	       mailbox_has_end_within(&agent->mailbox, agent->cut_ns, now_ns);
}

static struct error *poll_at_leisure(struct agent *agent, struct recorder_progress *progress)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	TRY(recorder_poll(agent->recorder, progress));

	uint64_t took_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;

	if (took_ns < MIN_POLL_GAP_NS)
		usleep((MIN_POLL_GAP_NS - took_ns) / NS_PER_US);
	return NULL;
}

static struct error *record(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct recorder_progress progress = {};

	while (!stop_signal_is_pending()) {
		TRY(poll_at_leisure(agent, &progress));
		/* A name or a cgroup may come back, but an id will not. */
		if (progress.target_gone && options->target.ids.count) {
			message_note("the target is gone");
			break;
		}

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		bool ends_interval = now_ns >= agent->interval_end_ns;

		if (ends_interval || request_needs_cut(agent, now_ns))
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
		     recorder_thread_count(agent->recorder),
		     format_duration(options->interval_ns).text);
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
	recorder.continuous = recorder.no_source_lines = true;
	TRY(recorder_create(&recorder, &agent->recorder));
	if (options->keep_ns)
		TRY(flight_create(options, &agent->self_metrics, &agent->sinks.flight));
	TRY(analyzer_create(options, &agent->sinks, &agent->analyzer));
	TRY(capture_writer_create_in_memory(&agent->writer));
	TRY(recorder_start(agent->recorder, agent->writer, 0));
	mark_window_start(agent);
	agent->interval_end_ns = agent->cut_ns + options->interval_ns;
	agent->self_metrics.analyzed_ns = agent->cut_ns;
	return agent->server ? start_server(agent) : NULL;
}

/* Upstream first, so that each stage is flushed into the next. */
static void agent_deinit(struct agent *agent)
{
	recorder_destroyp(&agent->recorder);
	capture_writer_destroyp(&agent->writer);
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
