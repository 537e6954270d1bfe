/* The thread that analyses: it turns chunks into metrics and profiles, and passes them on. */
#pragma once

#include "agent/flight.h"
#include "agent/http/mailbox.h"
#include "agent/push/pusher.h"

/* Borrowed. Those that are switched off are NULL. */
struct sinks {
	struct self_metrics *self_metrics;
	struct mailbox *mailbox;
	struct flight *flight;
	struct pusher *pushers[SERVER_COUNT];
};

struct analyzer;

struct error *analyzer_create(const struct agent_options *options, const struct sinks *sinks,
			      struct analyzer **out);
/* Takes the chunk over, and never waits. */
void analyzer_add(struct analyzer *analyzer, struct chunk *chunk);
/* Analyses what is queued first. */
void analyzer_destroy(struct analyzer *analyzer);
DEFINE_CLEANUP(struct analyzer *, analyzer_destroy)
