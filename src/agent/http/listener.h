/* The socket that the agent serves on. */
#pragma once

#include "base/error.h"

struct listener {
	int fd;
	char address[64]; /* as in a URL, with the port that the kernel chose for port 0 */
};

/* From "127.0.0.1:9747", "[::1]:9747", "localhost:9747", or ":9747" for every IPv4 address. */
struct error *listener_open(const char *text, struct listener *out);
