#include "agent/http/connections.h"

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/units.h"

enum {
	MAX_CONNECTIONS = 64,
	MAX_UNSENT_BYTES = 8 * MIB,
	MAX_UNREAD_BYTES = 32 * KIB,
};

/* libevent tells nobody when it closes a connection, but it takes its callbacks off the stream. */
static void forget_closed(struct connections *connections)
{
	size_t kept = 0;

	vec_for_each(connection, &connections->all) {
		bufferevent_event_cb on_event;

		bufferevent_getcb(connection->stream, NULL, NULL, &on_event, NULL);
		if (on_event)
			connections->all.items[kept++] = *connection;
		else
			bufferevent_decref(connection->stream);
	}
	connections->all.count = kept;
}

static size_t unsent_bytes(const struct connection *connection)
{
	return evbuffer_get_length(bufferevent_get_output(connection->stream));
}

static void evict(struct connections *connections, const struct connection *connection)
{
	connections->self_metrics->evicted_connections++;
	bufferevent_trigger_event(connection->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

struct bufferevent *connections_admit(struct event_base *base, void *context)
{
	struct connections *connections = context;
	struct bufferevent *stream = bufferevent_socket_new(base, -1, 0);

	forget_closed(connections);
	vec_for_each(connection, &connections->all) {
		if (connections->all.count >= MAX_CONNECTIONS && !connection->awaits_profile) {
			evict(connections, connection);
			break;
		}
	}
	if (!stream)
		return NULL;
	bufferevent_setwatermark(stream, EV_READ, 0, MAX_UNREAD_BYTES);
	bufferevent_incref(stream);
	vec_push(&connections->all, { .stream = stream });
	return stream;
}

void connections_set_awaiting(struct connections *connections, const struct bufferevent *stream,
			      bool awaits_profile)
{
	vec_for_each(connection, &connections->all)
		if (connection->stream == stream)
			connection->awaits_profile = awaits_profile;
}

size_t connections_unsent_bytes(struct connections *connections)
{
	size_t total = 0;

	forget_closed(connections);
	vec_for_each(connection, &connections->all)
		total += unsent_bytes(connection);
	return total;
}

void connections_make_room(struct connections *connections, const struct bufferevent *stream)
{
	size_t total = connections_unsent_bytes(connections);

	vec_for_each(connection, &connections->all) {
		if (total > MAX_UNSENT_BYTES && unsent_bytes(connection) &&
		    connection->stream != stream) {
			total -= unsent_bytes(connection);
			evict(connections, connection);
		}
	}
}

void connections_deinit(struct connections *connections)
{
	vec_for_each(connection, &connections->all)
		bufferevent_decref(connection->stream);
	vec_deinit(&connections->all);
}
