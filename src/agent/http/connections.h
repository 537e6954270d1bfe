/*
 * Bounds the HTTP server's connections and its unsent bytes, which libevent 2.1 does not. The
 * oldest connection makes room, so that clients that stall cannot lock a scraper out.
 */
#pragma once

#include <event2/bufferevent.h>

#include "agent/metrics/self_metrics.h"

struct connection {
	struct bufferevent *stream;
	bool awaits_profile; /* so it is not evicted */
};

/* Zero-initialise all but self_metrics. */
struct connections {
	struct self_metrics *self_metrics;
	VEC(struct connection) all; /* oldest first */
};

/* For evhttp_set_bevcb(), with the connections as its argument. */
struct bufferevent *connections_admit(struct event_base *base, void *context);
void connections_set_awaiting(struct connections *connections, const struct bufferevent *stream,
			      bool awaits_profile);
/* Comes before `stream` is given more to send. */
void connections_make_room(struct connections *connections, const struct bufferevent *stream);
size_t connections_unsent_bytes(struct connections *connections);
void connections_deinit(struct connections *connections);
