/* POSTs JSON to one URL. libcurl is opened only now: its many libraries would slow every command.
 */
#pragma once

#include <stdatomic.h>

#include "agent/common/options.h"

struct client;

struct answer {
	long status;   /* 0 if there was none */
	bool may_pass; /* it failed, and another attempt might not */
	uint64_t retry_after_ns;
};

/* `name` is the server's, as in its options. A request is abandoned at *deadline_ns. */
struct error *client_create(const char *name, const struct push_options *options, const char *path,
			    uint64_t timeout_ns, const _Atomic uint64_t *deadline_ns,
			    struct client **out);
/* Another client of the same URL, with a connection of its own: each serves one thread at a time.
 */
struct error *client_copy(const struct client *model, struct client **out);
/* Fails unless the API answers 2xx. The credentials are read anew each time. */
struct error *client_post(struct client *client, const char *json, struct answer *answer);
void client_destroy(struct client *client);
DEFINE_CLEANUP(struct client *, client_destroy)
