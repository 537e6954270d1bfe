/* Sends profiles to one server, from threads and a bounded queue of its own. */
#pragma once

#include "agent/common/encoded_profile.h"
#include "agent/interval/service.h"
#include "agent/metrics/self_metrics.h"

struct pusher;

/* Checks the URL and the files, but does not connect. Borrows its arguments. */
struct error *pusher_create(enum push_server server, const struct agent_options *options,
			    struct push_metrics *self_metrics, struct pusher **out);
/* Queues the profiles of one service's events, except those that are idle throughout. */
struct error *pusher_add(struct pusher *pusher, const struct service *service,
			 const struct view *view, struct id_list events);
/* Gives what is queued a few last seconds from now, after which it is discarded. */
void pusher_begin_shutdown(struct pusher *pusher);
/* Waits for the queue to empty. */
void pusher_destroy(struct pusher *pusher);
DEFINE_CLEANUP(struct pusher *, pusher_destroy)
