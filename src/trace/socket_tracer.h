/* The socket programs: loading them with the hooks that this kernel has, and reading their maps. */
#pragma once

#include "base/map.h"
#include "trace/request_buckets.h"
#include "trace/tracer.h"

struct socket_tracer;

struct socket_tracer_options {
	struct tracer *tracer; /* whose threads and windows they go by */
	const struct target *target;
	uint32_t burst;
	bool routes;
	bool loads_all; /* as in struct tracer_options */
};

/* Begins to load the programs. It comes before tracer_attach(). */
struct socket_tracer *socket_tracer_create(const struct socket_tracer_options *options);
/* Waits for that. Nothing below but the destructor may be called before, or after a failure. */
struct error *socket_tracer_attach(struct socket_tracer *sockets);
void socket_tracer_destroy(struct socket_tracer *sockets);
DEFINE_CLEANUP(struct socket_tracer *, socket_tracer_destroy)

/* Adds the hook for splice(), once the others have missed a read. */
struct error *socket_tracer_watch_splices(struct socket_tracer *sockets);

volatile struct socket_control *socket_tracer_control(struct socket_tracer *sockets);
struct error *socket_tracer_scan(struct socket_tracer *sockets, enum scan scan);

typedef void turn_handler(void *context, const struct turn_record *record);
void socket_tracer_read_turns(struct socket_tracer *sockets, turn_handler *handler, void *context);
/* For any thread: see ring_spill(). */
void socket_tracer_spill(struct socket_tracer *sockets);

/* See request_buckets_read(). */
void socket_tracer_read_buckets(struct socket_tracer *sockets, uint64_t window_ns, bool last,
				bucket_handler *handler, void *context);

/* Steps *id on to the next service; start it at 0. False after the last. */
bool socket_tracer_next_service(const struct socket_tracer *sockets, uint64_t *id);
/* These are false for one that the kernel no longer has. */
bool socket_tracer_endpoint(const struct socket_tracer *sockets, uint64_t id, bool is_peer,
			    struct endpoint *out);
bool socket_tracer_route(const struct socket_tracer *sockets, uint32_t id, struct route *out);
/* Makes room for new routes. Those used since `since_ns` stay, and those whose id is in `kept`. */
void socket_tracer_forget_routes(struct socket_tracer *sockets, uint64_t since_ns,
				 const struct map *kept);
