/* Records the requests and calls that the socket programs find. */
#include <sys/param.h>

#include "base/units.h"
#include "record/recorder.h"
#include "record/sockets/socket_turns.h"

#define STEER_NS (100 * NS_PER_MS)
#define BUCKETS_NS NS_PER_S

enum {
	/* Records a second. */
	RATE = 4000,
	CONTINUOUS_RATE = 500,
	/* A new thread's first ledger comes by another ring, and may be read a round later. */
	MAX_TRIES = 3,
	UNIX_CONNECTIONS_PER_SCAN = 8192,
};

_Static_assert((int)TURN_STREAM == OUTCOME_STREAM && (int)TURN_HANDSHAKE == OUTCOME_HANDSHAKE,
	       "the kernel's outcomes are the capture's");

struct pending_turn {
	struct turn_record record;
	unsigned int tries;
};

struct socket_source {
	struct recorder *recorder;
	struct socket_tracer *sockets;
	struct error *failure; /* why there is no tracer */
	struct socket_names names;
	VEC(struct pending_turn) pending;
	struct intern bucket_keys;
	VEC(uint32_t) bucket_ids;
	uint64_t steered_ns, buckets_ns, scanned_unix_connections;
	struct loss_counter reported[SOCKET_LOSS_COUNT];
	bool busy; /* the budget of records must be renewed at every step */
	struct amount nameless, late, uncounted;
};

static uint32_t burst_of(const struct recorder *recorder)
{
	return (recorder->options.continuous ? CONTINUOUS_RATE : RATE) * STEER_NS / NS_PER_S;
}

static void destroy(void *state)
{
	struct socket_source *source = state;

	socket_tracer_destroyp(&source->sockets);
	error_destroy(source->failure);
	socket_names_deinit(&source->names);
	vec_deinit(&source->pending);
	intern_deinit(&source->bucket_keys);
	vec_deinit(&source->bucket_ids);
	free(source);
}

static struct error *create(struct recorder *recorder, void **state)
{
	if (recorder->options.no_sockets)
		return NULL;

	struct socket_source *source = *state = xcalloc(1, sizeof(*source));

	source->recorder = recorder;
	source->sockets = socket_tracer_create(&(struct socket_tracer_options){
		.tracer = recorder->tracer,
		.target = recorder->options.target,
		.burst = burst_of(recorder),
		.routes = recorder->options.routes,
		.loads_all = recorder->options.loads_all,
	});
	source->names = (struct socket_names){ .recorder = recorder, .sockets = source->sockets };
	return NULL;
}

/* On a kernel with neither kind of hook, the threads are still worth recording. */
static void attach(void *state)
{
	struct socket_source *source = state;

	source->failure = socket_tracer_attach(source->sockets);
	if (source->failure)
		socket_tracer_destroy(take_ptr(&source->sockets));
}

static struct error *find_services(void *state)
{
	struct socket_source *source = state;

	if (!source->sockets)
		return NULL;
	TRY(socket_tracer_scan(source->sockets, SCAN_LISTENERS));
	return socket_tracer_scan(source->sockets, SCAN_ESTABLISHED);
}

static void queue_turn(void *context, const struct turn_record *record)
{
	struct socket_source *source = context;

	vec_push(&source->pending, { *record, 0 });
}

static void count_lost(struct amount *tally, uint64_t count, uint64_t ns)
{
	tally->count += count;
	tally->ns += ns;
}

/* Those of the next window stay until it is the current one. */
static void write_turns(struct socket_source *source, bool last)
{
	uint64_t window_ns = source->recorder->window->start_ns;
	size_t kept = 0;

	socket_tracer_read_turns(source->sockets, queue_turn, source);
	vec_for_each(turn, &source->pending) {
		const struct turn_record *record = &turn->record;
		uint64_t duration_ns = record->end_ns - record->turn.start_ns;
		bool is_due = record->window_ns == window_ns;
		bool last_try = is_due && (last || ++turn->tries >= MAX_TRIES);

		if (is_due && socket_turn_write(&source->names, record, last_try))
			continue;
		if (record->window_ns < window_ns)
			count_lost(&source->late, 1, duration_ns);
		else if (last_try)
			count_lost(&source->nameless, 1, duration_ns);
		else
			source->pending.items[kept++] = *turn;
	}
	source->pending.count = kept;
}

/* A bucket keeps its row, which is written anew as it fills. */
static void write_bucket(void *context, const struct bucket_key *key, const struct bucket *bucket)
{
	struct socket_source *source = context;
	struct capture_writer *writer = source->recorder->window->writer;
	const struct capture_bucket row = {
		.low_ns = bucket_low_ns(key->index),
		.high_ns = bucket_low_ns(key->index + 1),
		.service = socket_names_service(&source->names, key->service),
		.route = socket_names_route(&source->names, key->route),
		.outcome = key->outcome,
		.internal = key->internal,
		.count = bucket->count,
		.total_ns = bucket->total_ns,
		.queued_ns = MIN(bucket->queued_ns, bucket->total_ns),
		.connections = bucket->connections,
	};

	if (!row.service) {
		if (source->recorder->window->end_ns <= clock_ns(CLOCK_MONOTONIC))
			count_lost(&source->uncounted, row.count, row.total_ns);
		return;
	}

	uint32_t number = intern_bytes(&source->bucket_keys, key, sizeof(*key));

	if (number > source->bucket_ids.count)
		vec_push(&source->bucket_ids, capture_reserve(writer, TABLE_BUCKETS));
	capture_put(writer, TABLE_BUCKETS, source->bucket_ids.items[number - 1], &row);
}

/* The kernel side raises the threshold when records come too fast. */
static void lower_threshold(struct socket_source *source, uint64_t now_ns)
{
	volatile struct socket_control *control = socket_tracer_control(source->sockets);
	uint64_t allowed = burst_of(source->recorder) * (now_ns - source->steered_ns) / STEER_NS;
	bool was_raised = control->threshold_shift;

	/* One step's budget had to last through a long sleep. */
	if (source->recorder->sleeper.quiet && !source->busy &&
	    now_ns - source->steered_ns >= 2 * STEER_NS)
		control->threshold_shift = 0;
	else if (was_raised && control->records < allowed / 4)
		control->threshold_shift--;
	source->busy = was_raised || control->records >= allowed / 8;
	control->records = control->quiet_records = 0;
	source->steered_ns = now_ns;
}

static void note_failure(const struct socket_source *source, struct error *error)
{
	if (error)
		window_add_note(source->recorder->window, "some requests were not counted: %s",
				error->message);
	error_destroy(error);
}

static void scan(struct socket_source *source, enum scan which)
{
	note_failure(source, socket_tracer_scan(source->sockets, which));
	source->scanned_unix_connections = socket_tracer_control(source->sockets)->unix_connections;
}

static void poll_sockets(void *state)
{
	struct socket_source *source = state;
	const struct window *window = source->recorder->window;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!source->sockets)
		return;
	note_failure(source, socket_tracer_watch_splices(source->sockets));
	socket_names_keep_exited(&source->names);
	write_turns(source, false);
	if (now_ns - source->steered_ns >= STEER_NS)
		lower_threshold(source, now_ns);
	if (socket_tracer_control(source->sockets)->unix_connections >=
	    source->scanned_unix_connections + UNIX_CONNECTIONS_PER_SCAN)
		scan(source, SCAN_CLOSED);
	/* So that a recorder that is killed leaves its counts. */
	if (!source->recorder->options.continuous && now_ns - source->buckets_ns >= BUCKETS_NS &&
	    now_ns + BUCKETS_NS / 10 < window->end_ns) {
		socket_tracer_read_buckets(source->sockets, window->start_ns, false, write_bucket,
					   source);
		source->buckets_ns = now_ns;
	}
}

static uint64_t due_ns(void *state)
{
	const struct socket_source *source = state;

	return source->busy && source->recorder->sleeper.quiet ? source->steered_ns + STEER_NS
							       : UINT64_MAX;
}

static void write_losses(struct socket_source *source, struct window *window)
{
	static const char *const causes[SOCKET_LOSS_COUNT][2] = {
		[SOCKET_LOSS_CONNECTION] = { "the kernel could not keep a connection's state, so "
					     "its "
					     "requests were not counted",
					     "record fewer processes, or free some memory" },
		[SOCKET_LOSS_BUCKET] = { "the histograms of requests were full",
					 "record fewer processes, or leave out --routes" },
		[SOCKET_LOSS_RECORD] = { "sampled requests came faster than they were read; they "
					 "are still counted",
					 "give wallprof more CPU, with nice" },
	};

	for (int cause = 0; cause < SOCKET_LOSS_COUNT; cause++) {
		struct loss_counter now = socket_tracer_control(source->sockets)->losses[cause];
		struct loss_counter *before = &source->reported[cause];

		window_add_loss(window, window->end_ns,
				(struct amount){ now.events - before->events, now.ns - before->ns },
				causes[cause][0], causes[cause][1]);
		*before = now;
	}
	window_add_loss(window, window->end_ns, source->uncounted,
			"the process or the address of some requests was not recorded, so they "
			"were not counted",
			"record fewer processes, or raise --ring-size");
	window_add_loss(
		window, window->end_ns, source->nameless,
		"the process or the address of some sampled requests and calls was not recorded",
		"record fewer processes, or raise --ring-size");
	window_add_loss(window, window->end_ns, source->late,
			"some sampled requests were read after their window was written",
			"give wallprof more CPU, with nice");
	source->nameless = source->late = source->uncounted = (struct amount){};
}

static void end_window(void *state, struct window *window)
{
	struct socket_source *source = state;

	if (!source->sockets) {
		window_add_note(window, NO_SOCKETS_NOTE "%s", source->failure->message);
		return;
	}
	/* Even an empty table takes milliseconds to walk. */
	if (tracer_control(source->recorder->tracer)->has_connections)
		scan(source, SCAN_CUT);
	write_turns(source, true);
	socket_tracer_read_buckets(source->sockets, window->start_ns, true, write_bucket, source);
	/* A service that had no request gets a row too. */
	uint64_t id = 0;

	for (int i = 0; i < MAX_ENDPOINTS && socket_tracer_next_service(source->sockets, &id); i++)
		socket_names_service(&source->names, id);
	write_losses(source, window);
	if (source->recorder->next)
		socket_tracer_forget_routes(source->sockets, window->start_ns,
					    &source->names.routes);
	socket_names_deinit(&source->names);
	intern_deinit(&source->bucket_keys);
	source->bucket_ids.count = 0;
}

static void spill(void *state)
{
	const struct socket_source *source = state;

	if (source->sockets)
		socket_tracer_spill(source->sockets);
}

static const struct record_source socket_source = {
	.is_early = true,
	.create = create,
	.attach = attach,
	.destroy = destroy,
	.start = find_services,
	.poll = poll_sockets,
	.spill = spill,
	.due_ns = due_ns,
	.end_window = end_window,
};
REGISTER(record_sources, socket_source);
