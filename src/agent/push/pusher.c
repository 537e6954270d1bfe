/* One profile a request: a batch has one status, so its retry could count some of it twice. */
#include <sys/param.h>
#include <sys/random.h>

#include "agent/common/worker.h"
#include "agent/push/body.h"
#include "agent/push/client.h"
#include "agent/push/pusher.h"
#include "base/lock.h"
#include "base/units.h"
#include "render/message.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_BACKOFF_NS (30 * NS_PER_S)
/* Pyroscope refuses what is an hour old. */
#define MAX_AGE_NS (3000 * NS_PER_S)
#define FLUSH_NS (2 * NS_PER_S)

enum {
	MAX_ATTEMPTS = 5,
	STATUS_COUNT = 1000, /* a status has three digits */
	MAX_SENDERS = WORKER_MAX_WIDTH,
};

struct parcel {
	char *json;
	size_t size;
	uint64_t queued_ns;
	bool troubled; /* an attempt has failed in a way that may pass */
};

struct pusher {
	enum push_server server;
	const struct agent_options *options;
	struct push_metrics *self_metrics;
	struct worker *worker;
	_Atomic uint64_t deadline_ns;
	_Atomic size_t unsent_at_stop;

	pthread_mutex_t mutex; /* for the rest */
	struct client *idle_clients[MAX_SENDERS];
	size_t idle_count, troubled_count;
	bool failing;
	bool rejected_with[STATUS_COUNT];
};

static void settle(struct pusher *pusher, struct parcel *parcel, enum push_outcome outcome)
{
	pusher->self_metrics->profiles[outcome]++;
	pusher->self_metrics->queued_bytes -= parcel->size;
	free(parcel->json);
	free(parcel);
}

/* Spread at random, or a fleet would come back all at once. */
static uint64_t backoff_ns(int attempt, const struct answer *answer)
{
	uint64_t full_ns = FIRST_BACKOFF_NS << (attempt - 1), random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = 0;
	return MIN(MAX(full_ns - random % (full_ns / 2), answer->retry_after_ns), MAX_BACKOFF_NS);
}

static bool is_out_of_time(const struct pusher *pusher)
{
	return clock_ns(CLOCK_MONOTONIC) >= pusher->deadline_ns;
}

/* Takes the error over. Several are sent at once only while the server is well. */
static void note_attempt(struct pusher *pusher, struct parcel *parcel, struct error *error,
			 const struct answer *answer)
{
	HOLD(&pusher->mutex);

	pusher->troubled_count -= parcel->troubled;
	parcel->troubled = error && answer->may_pass;
	pusher->troubled_count += parcel->troubled;
	if (pusher->troubled_count)
		worker_set_width(pusher->worker, 1);
	else if (!error)
		worker_set_width(pusher->worker, MAX_SENDERS);
	error = error_wrap(error, "cannot push to %s", push_server_names[pusher->server]);
	/* A server may reject some profiles for ever, between others that it takes. */
	if (error && !answer->may_pass)
		warn_once(&pusher->rejected_with[answer->status % STATUS_COUNT], error);
	/* One that was under way beside a failure does not show that the fault is over. */
	else if (error || !pusher->troubled_count)
		warn_once(&pusher->failing, error);
}

static enum push_outcome deliver(struct pusher *pusher, struct client *client,
				 struct parcel *parcel)
{
	if (is_out_of_time(pusher) || clock_ns(CLOCK_MONOTONIC) >= parcel->queued_ns + MAX_AGE_NS)
		return PUSH_DISCARDED;
	for (int attempt = 1;; attempt++) {
		struct answer answer;
		_cleanup_error_ struct error *error = client_post(client, parcel->json, &answer);
		bool sent = !error;

		if (!sent && !answer.status && is_out_of_time(pusher))
			return PUSH_DISCARDED;
		note_attempt(pusher, parcel, take_ptr(&error), &answer);
		if (sent)
			return PUSH_SENT;
		if (!answer.may_pass)
			return PUSH_REJECTED;
		if (attempt == MAX_ATTEMPTS ||
		    !worker_pause(pusher->worker, backoff_ns(attempt, &answer)))
			return PUSH_FAILED;
		pusher->self_metrics->retries++;
	}
}

/* The one used last, whose connection is the likeliest to be open. */
static struct client *borrow_client(struct pusher *pusher)
{
	HOLD(&pusher->mutex);

	return pusher->idle_clients[--pusher->idle_count];
}

static void end_delivery(struct pusher *pusher, struct client *client, const struct parcel *parcel)
{
	HOLD(&pusher->mutex);

	pusher->idle_clients[pusher->idle_count++] = client;
	pusher->troubled_count -= parcel->troubled;
}

static void send_parcel(void *context, void *item)
{
	struct pusher *pusher = context;
	struct client *client = borrow_client(pusher);
	enum push_outcome outcome = deliver(pusher, client, item);

	end_delivery(pusher, client, item);
	if (pusher->deadline_ns != UINT64_MAX &&
	    (outcome == PUSH_DISCARDED || outcome == PUSH_FAILED))
		pusher->unsent_at_stop++;
	settle(pusher, item, outcome);
}

static void drop_parcel(void *context, void *item)
{
	settle(context, item, PUSH_DISCARDED);
}

struct error *pusher_create(enum push_server server, const struct agent_options *options,
			    struct push_metrics *self_metrics, struct pusher **out)
{
	_cleanup_(pusher_destroyp) struct pusher *pusher = xmalloc(sizeof(*pusher));
	const char *name = push_server_names[server];

	*pusher = (struct pusher){
		.server = server,
		.options = options,
		.self_metrics = self_metrics,
		.deadline_ns = UINT64_MAX,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	TRY(client_create(name, &options->push[server], body_path(server), options->push_timeout_ns,
			  &pusher->deadline_ns, &pusher->idle_clients[0]));
	for (pusher->idle_count = 1; pusher->idle_count < MAX_SENDERS; pusher->idle_count++)
		TRY(client_copy(pusher->idle_clients[0],
				&pusher->idle_clients[pusher->idle_count]));
	TRY(worker_create(&(struct worker_job){ name, options->push_queue_bytes, send_parcel,
						drop_parcel, pusher },
			  &pusher->worker));
	*out = take_ptr(&pusher);
	return NULL;
}

static struct error *add_profile(struct pusher *pusher, const struct service *service,
				 const struct view *view, struct id_list events,
				 enum profile_kind kind)
{
	const struct encoding_options options = {
		.kind = kind,
		.for_parca = pusher->server == SERVER_PARCA,
		.for_push = true,
		.hide_idle = kind == PROFILE_OFFCPU,
	};
	struct encoded_profile profile = {};
	struct error *error = encoded_profile_create(view, events, &options, &profile);

	if (!error) {
		struct parcel *parcel = xcalloc(1, sizeof(*parcel));

		parcel->json = body_create(pusher->server, kind, service,
					   pusher->options->node ?: view->capture->info.hostname,
					   &profile);
		parcel->size = strlen(parcel->json);
		parcel->queued_ns = clock_ns(CLOCK_MONOTONIC);
		pusher->self_metrics->queued_bytes += parcel->size;
		worker_add(pusher->worker, parcel, parcel->size);
	}
	free(profile.bytes);
	return error;
}

struct error *pusher_add(struct pusher *pusher, const struct service *service,
			 const struct view *view, struct id_list events)
{
	static const enum profile_kind kinds[] = { PROFILE_CPU, PROFILE_OFFCPU, PROFILE_WALL };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (events_have_work(view, events, kinds[i]))
			TRY(add_profile(pusher, service, view, events, kinds[i]));
	return NULL;
}

void pusher_begin_shutdown(struct pusher *pusher)
{
	pusher->deadline_ns = clock_ns(CLOCK_MONOTONIC) + FLUSH_NS;
}

void pusher_destroy(struct pusher *pusher)
{
	worker_destroyp(&pusher->worker);
	if (pusher->unsent_at_stop)
		message_warning("stopped before %s took the last profiles (%zu); hint: check that "
				"it is up, and whether wallprof_push_queue_bytes grows",
				push_server_names[pusher->server], (size_t)pusher->unsent_at_stop);
	while (pusher->idle_count)
		client_destroy(pusher->idle_clients[--pusher->idle_count]);
	free(pusher);
}
