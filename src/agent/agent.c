#include "agent/agent.h"

#include <signal.h>

#include "agent/digest.h"
#include "agent/http/server.h"
#include "agent/http/token.h"
#include "base/units.h"
#include "render/message.h"

/* A cut costs a stack for every parked thread, so orders that end close together share one. */
#define MIN_PIECE_NS (250 * NS_PER_MS)
/* Every mmap and fork on the host wakes the recorder, and a wake-up costs more than its work. */
#define MIN_POLL_GAP_NS (10 * NS_PER_MS)

struct agent {
	const struct agent_options *options;
	struct vitals vitals;
	struct board board;
	struct outlets outlets;
	struct digest *digest;
	struct server *server;
	struct recorder *recorder;

	struct capture_writer *writer;
	uint64_t unix_lead_ns; /* of real time over monotonic time, at the window's start */
	uint64_t cut_ns, interval_end_ns;
};

static volatile sig_atomic_t stop_requested;

static void request_stop(int signal_number)
{
	stop_requested = signal_number;
}

static void catch_signals(void)
{
	signal(SIGINT, request_stop);
	signal(SIGTERM, request_stop);
	/* Under nohup, a hangup must not end the agent. */
	if (signal(SIGHUP, request_stop) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
}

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

	struct piece *piece = piece_create(capture, capture->info.start_unix_ns - unix_lead_ns);

	piece->ends_interval = ends_interval;
	piece->last = last;
	digest_add(agent->digest, piece);
	return NULL;
}

static bool order_needs_cut(struct agent *agent, uint64_t now_ns)
{
	return now_ns >= agent->cut_ns + MIN_PIECE_NS &&
	       now_ns + MIN_PIECE_NS <= agent->interval_end_ns &&
	       board_has_end_within(&agent->board, agent->cut_ns, now_ns);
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

	while (!stop_requested) {
		TRY(poll_at_leisure(agent, &progress));
		/* A name or a cgroup may come back, but an id will not. */
		if (progress.target_gone && options->target.ids.count) {
			message_note("the target is gone");
			break;
		}

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		bool ends_interval = now_ns >= agent->interval_end_ns;

		if (ends_interval || order_needs_cut(agent, now_ns))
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
	if (agent->outlets.flight)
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

	if (!agent->outlets.flight || !flight_relieve(agent->outlets.flight, error))
		return error;
	error_destroy(error);
	return server_start(agent->server);
}

/* What a wrong option can spoil comes before the BPF programs. */
static struct error *start(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct recorder_options recorder = options->recorder;

	TRY(board_init(&agent->board));
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (options->push[server].url)
			TRY(pusher_create(server, options, &agent->vitals.push[server],
					  &agent->outlets.pushers[server]));
	if (strcasecmp(options->listen, "none") != 0)
		TRY(server_create(options, &agent->board, &agent->vitals, &agent->server));

	recorder.target = &options->target;
	recorder.continuous = recorder.no_source_lines = true;
	TRY(recorder_create(&recorder, &agent->recorder));
	if (options->keep_ns)
		TRY(flight_create(options->folder, options, &agent->vitals,
				  &agent->outlets.flight));
	TRY(digest_create(options, &agent->outlets, &agent->digest));
	TRY(capture_writer_create_in_memory(&agent->writer));
	TRY(recorder_start(agent->recorder, agent->writer, 0));
	mark_window_start(agent);
	agent->interval_end_ns = agent->cut_ns + options->interval_ns;
	agent->vitals.digested_ns = agent->cut_ns;
	return agent->server ? start_server(agent) : NULL;
}

/* Upstream first, so that each stage is flushed into the next. */
static void agent_deinit(struct agent *agent)
{
	recorder_destroyp(&agent->recorder);
	capture_writer_destroyp(&agent->writer);
	digest_destroyp(&agent->digest);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		if (agent->outlets.pushers[server])
			pusher_hurry(agent->outlets.pushers[server]);
	flight_destroyp(&agent->outlets.flight);
	server_destroyp(&agent->server);
	for (enum push_server server = 0; server < SERVER_COUNT; server++)
		pusher_destroyp(&agent->outlets.pushers[server]);
	board_deinit(&agent->board);
}

struct error *agent_run(const struct agent_options *options)
{
	_cleanup_(agent_deinit) struct agent agent = {
		.options = options,
		.vitals = { .start_unix_ns = clock_ns(CLOCK_REALTIME),
			    .threshold_ns = options->recorder.threshold_ns },
		.outlets = { .vitals = &agent.vitals, .board = &agent.board },
	};

	catch_signals();
	TRY(start(&agent));
	announce(&agent);
	return record(&agent);
}
