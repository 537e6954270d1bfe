/* Finds the socket behind a task that waits in one of asyncio's streams. */
#pragma once

#include "runtime/python/objects.h"

struct stream_socket {
	char peer[128], local[128]; /* as ADDRESS:PORT, or a path; may be empty */
	enum awaited_type type;
	enum socket_end end;
};

/* `stream` is a StreamReader or its protocol. False if it is on no socket that can be read. */
bool stream_find_socket(struct python_heap *heap, uint64_t stream, struct stream_socket *out);
