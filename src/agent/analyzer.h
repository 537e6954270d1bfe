/* The thread that analyses: it turns pieces into metrics and profiles, and passes them on. */
#pragma once

#include "agent/flight.h"
#include "agent/http/board.h"
#include "agent/push/pusher.h"

/* Borrowed. Those that are switched off are NULL. */
struct outlets {
	struct vitals *vitals;
	struct board *board;
	struct flight *flight;
	struct pusher *pushers[SERVER_COUNT];
};

struct digest;

struct error *digest_create(const struct agent_options *options, const struct outlets *outlets,
			    struct digest **out);
/* Takes the piece over, and never waits. */
void digest_add(struct digest *digest, struct piece *piece);
/* Digests what is queued first. */
void digest_destroy(struct digest *digest);
DEFINE_CLEANUP(struct digest *, digest_destroy)
