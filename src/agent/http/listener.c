#include "agent/http/listener.h"

#include <netinet/in.h>
#include <string.h>

#include <arpa/inet.h>

#include "base/units.h"

enum {
	BACKLOG = 128
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static bool parse_address(const char *text, union address *out)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;
	_cleanup_error_ struct error *bad_port =
		parse_number("port", colon ? colon + 1 : "", 0, UINT16_MAX, &port);

	if (!colon || bad_port)
		return false;

	bool bracketed = *text == '[' && colon[-1] == ']';
	_cleanup_free_ char *host =
		bracketed ? xstrndup(text + 1, colon - text - 2) : xstrndup(text, colon - text);

	if (bracketed) {
		out->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
	}
	out->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	return !*host || inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
				   &out->v4.sin_addr) == 1;
}

static void describe(const union address *address, struct listener *out)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
		snprintf(out->address, sizeof(out->address), "[%s]:%u", host,
			 ntohs(address->v6.sin6_port));
	} else {
		inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
		snprintf(out->address, sizeof(out->address), "%s:%u", host,
			 ntohs(address->v4.sin_port));
	}
}

struct error *listener_open(const char *text, struct listener *out)
{
	union address address = {};
	socklen_t size = sizeof(address);

	if (!parse_address(text, &address))
		return error_hint(error_usage("--listen: '%s' is not ADDRESS:PORT", text),
				  "give one such as 127.0.0.1:9747 or [::1]:9747, or none");

	_cleanup_close_ int fd =
		socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address.any, size) || listen(fd, BACKLOG) ||
	    getsockname(fd, &address.any, &size))
		return error_hint(error_from_errno("cannot listen on %s", text),
				  "give --listen a free port on an address of this host");
	describe(&address, out);
	out->fd = take_fd(&fd);
	return NULL;
}
