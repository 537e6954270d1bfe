/* The rows that the socket programs' ids and keys stand for, in one window. */
#pragma once

#include "record/state.h"
#include "trace/socket_tracer.h"

/* Zero-initialise all but the first two. Each function gives a row's id, or 0 if there is none. */
struct socket_names {
	const struct recorder *recorder;
	const struct socket_tracer *sockets;
	struct map services, peers, routes;
	struct map exited_threads, exited_processes; /* which the window soon forgets */
};

/* Leaves it ready for the next window. */
void socket_names_deinit(struct socket_names *names);
/* Call it after each reading of the recorder's rings. */
void socket_names_keep_exited(struct socket_names *names);

uint32_t socket_names_thread(const struct socket_names *names, uint64_t key);
uint32_t socket_names_service(struct socket_names *names, uint64_t id);
uint32_t socket_names_peer(struct socket_names *names, uint64_t id);
uint32_t socket_names_route(struct socket_names *names, uint32_t id);
