/* The HTTP thread. It does no analysis, so a slow profile delays no other request. */
#pragma once

#include "agent/http/mailbox.h"
#include "agent/metrics/self_metrics.h"

struct server;

/* Takes the port. Borrows its arguments. */
struct error *server_create(const struct agent_options *options, struct mailbox *mailbox,
			    struct self_metrics *self_metrics, struct server **out);
struct error *server_start(struct server *server);
const char *server_address(const struct server *server);
/* Answers every profile request, and gives clients a second to read. None may be in progress. */
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server *, server_destroy)
