#include "agent/http/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "agent/http/connections.h"
#include "agent/http/listener.h"
#include "agent/http/query.h"
#include "agent/http/token.h"
#include "agent/secret.h"
#include "agent/worker.h"
#include "base/escape.h"
#include "base/units.h"
#include "render/message.h"

#define TEXT_TYPE "text/plain; charset=utf-8"
#define HEALTH_GRACE_NS (30 * NS_PER_S)
#define FAREWELL_NS NS_PER_S

enum {
	MAX_HEADER_BYTES = 8 * KIB,
	TIMEOUT_SECONDS = 30,
	HTTP_UNAUTHORIZED = 401,
	HTTP_TOO_MANY_REQUESTS = 429,
};

struct server {
	const struct agent_options *options;
	struct board *board;
	struct vitals *vitals;
	struct listener listener;
	struct connections connections;
	struct event_base *base;
	struct evhttp *http;
	struct event *bell;
	struct event *patrol; /* pending while profiles are on order */
	char *own_token;      /* NULL with --token-file */
	pthread_t thread;
	bool started, token_failing;
	atomic_bool stopping;
};

/* NULL if the client has gone. */
static struct bufferevent *stream_of(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void reply(struct server *server, struct evhttp_request *request, int status,
		  const char *type, const void *body, size_t size)
{
	connections_make_room(&server->connections, stream_of(request));
	add_header(request, "Content-Type", type);
	add_header(request, "X-Content-Type-Options", "nosniff");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
	evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_line(struct server *server, struct evhttp_request *request, int status,
		       const char *raw)
{
	_cleanup_free_ char *text = escape_copy(raw, ESCAPE_TEXT);
	_cleanup_free_ char *line = xasprintf("%s\n", text);

	/* With this header, `go tool pprof` shows the text of an error. */
	add_header(request, "X-Go-Pprof", "1");
	reply(server, request, status, TEXT_TYPE, line, strlen(line));
}

static void serve_health(struct server *server, struct evhttp_request *request)
{
	uint64_t due_ns =
		server->vitals->digested_ns + 2 * server->options->interval_ns + HEALTH_GRACE_NS;

	if (clock_ns(CLOCK_MONOTONIC) <= due_ns)
		reply_line(server, request, HTTP_OK, "ok");
	else
		reply_line(server, request, HTTP_SERVUNAVAIL,
			   "no interval has been finished lately");
}

static void serve_metrics(struct server *server, struct evhttp_request *request)
{
	_cleanup_free_ char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	/* First, as they are counted last: the series then cover all the time that these say. */
	vitals_write(server->vitals, server->options, out);
	board_write_metrics(server->board, out);
	fclose(out);
	reply(server, request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

static void serve_index(struct server *server, struct evhttp_request *request)
{
	static const char text[] =
		"wallprof agent\n\n"
		"/metrics\n"
		"/healthz\n"
		"/debug/pprof/profile?seconds=30    on a CPU\n"
		"/debug/pprof/offcpu?seconds=30     blocked\n"
		"/debug/pprof/wall?seconds=30       all of the time\n"
		"/debug/pprof/wakeup?seconds=30     blocked, under the waker's stack\n"
		"/debug/pprof/goroutine_wait?seconds=30\n\n"
		"Profiles also take comm, unit, container, pod, namespace and "
		"idle=show|fold|hide.\n";

	reply(server, request, HTTP_OK, TEXT_TYPE, text, strlen(text));
}

/* libevent does not watch a connection that awaits its reply, and its EV_CLOSED misses a reset. */
static bool is_abandoned(const struct order *order)
{
	struct bufferevent *stream = stream_of(order->request);

	return !stream ||
	       poll(&(struct pollfd){ .fd = bufferevent_getfd(stream), .events = POLLRDHUP }, 1,
		    0) > 0;
}

static void cancel_abandoned(struct server *server)
{
	for (struct order *order; (order = board_withdraw(server->board, is_abandoned));) {
		connections_set_awaiting(&server->connections, stream_of(order->request), false);
		/* Only a reply makes libevent free the request and its connection. */
		reply_line(server, order->request, HTTP_BADREQUEST,
			   "keep the connection open until the profile comes");
		order_destroy(order);
	}
}

static void on_patrol(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;

	(void)fd, (void)what;
	cancel_abandoned(server);
	if (board_earliest_start_ns(server->board) == UINT64_MAX)
		event_del(server->patrol);
}

static void place_order(struct server *server, struct evhttp_request *request,
			enum profile_kind kind)
{
	_cleanup_(order_destroyp) struct order *order = xcalloc(1, sizeof(*order));
	uint64_t duration_ns = 0;
	_cleanup_error_ struct error *error = query_parse(
		evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)), order, &duration_ns);

	order->options.kind = kind;
	order->request = request;
	cancel_abandoned(server);
	if (error) {
		reply_line(server, request, HTTP_BADREQUEST, error->message);
	} else if (board_place(server->board, order, duration_ns)) {
		order = NULL;
		connections_set_awaiting(&server->connections, stream_of(request), true);
		event_add(server->patrol, &(struct timeval){ .tv_sec = 1 });
	} else {
		reply_line(server, request, HTTP_TOO_MANY_REQUESTS,
			   "too many profiles are being taken; try again later");
	}
}

static void deliver_orders(struct server *server, bool unfilled_too)
{
	for (struct order *order; (order = board_collect(server->board, unfilled_too));) {
		struct evhttp_request *request = order->request;

		connections_set_awaiting(&server->connections, stream_of(request), false);
		if (order->filled && !order->error)
			reply(server, request, HTTP_OK, "application/octet-stream",
			      order->profile.bytes, order->profile.size);
		else
			reply_line(server, request, HTTP_SERVUNAVAIL,
				   order->error ? order->error->message : "the agent is stopping");
		order_destroy(order);
	}
}

/*
 * Loopback earns no trust: every user of the host reaches it, and even the metrics tell more than
 * /proc does. A --token-file is read each time, so that the token can be changed.
 */
static bool is_authorized(struct server *server, struct evhttp_request *request)
{
	static const char scheme[] = "Bearer ";
	const char *given =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
	_cleanup_free_ char *token = NULL;

	if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
		return false;

	/* A client that reads the same file sends its quotes too. */
	_cleanup_free_ char *guess = secret_unwrap(given + strlen(scheme));

	if (server->own_token)
		return secret_matches(server->own_token, guess);
	warn_once(&server->token_failing, secret_read(server->options->token_file, &token));
	return token && secret_matches(token, guess);
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	enum profile_kind kind = query_profile_kind(path);

	if (strcmp(path, "/healthz") == 0) {
		serve_health(server, request);
	} else if (!is_authorized(server, request)) {
		add_header(request, "WWW-Authenticate", "Bearer");
		reply_line(
			server, request, HTTP_UNAUTHORIZED,
			"send Authorization: Bearer TOKEN; the agent's log names the token's file");
	} else if (strcmp(path, "/metrics") == 0) {
		serve_metrics(server, request);
	} else if (kind < PROFILE_KIND_COUNT) {
		place_order(server, request, kind);
	} else if (strcmp(path, "/") == 0 || strcmp(path, "/debug/pprof/") == 0) {
		serve_index(server, request);
	} else {
		reply_line(server, request, HTTP_NOTFOUND, "no such page; / lists them");
	}
}

static void on_bell(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;
	eventfd_t rings;

	(void)what;
	eventfd_read(fd, &rings);
	deliver_orders(server, false);
	if (server->stopping)
		event_base_loopbreak(server->base);
}

static void *run_server(void *context)
{
	struct server *server = context;

	event_base_dispatch(server->base);
	deliver_orders(server, true);

	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + FAREWELL_NS;

	while (connections_unsent_bytes(&server->connections) &&
	       clock_ns(CLOCK_MONOTONIC) < end_ns) {
		event_base_loop(server->base, EVLOOP_NONBLOCK);
		deliver_orders(server, true);
		usleep(1000);
	}
	return NULL;
}

static struct error *set_up_http(struct server *server)
{
	server->base = event_base_new();
	server->http = server->base ? evhttp_new(server->base) : NULL;
	if (!server->http || evhttp_accept_socket(server->http, server->listener.fd))
		return error_from_errno("cannot start the HTTP server");
	take_fd(&server->listener.fd);
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_timeout(server->http, TIMEOUT_SECONDS);
	evhttp_set_bevcb(server->http, connections_admit, &server->connections);
	evhttp_set_gencb(server->http, on_request, server);
	server->bell =
		event_new(server->base, server->board->bell, EV_READ | EV_PERSIST, on_bell, server);
	server->patrol = event_new(server->base, -1, EV_PERSIST, on_patrol, server);
	if (!server->bell || !server->patrol || event_add(server->bell, NULL))
		return error_from_errno("cannot start the HTTP server");
	return NULL;
}

struct error *server_create(const struct agent_options *options, struct board *board,
			    struct vitals *vitals, struct server **out)
{
	_cleanup_(server_destroyp) struct server *server = xmalloc(sizeof(*server));
	_cleanup_free_ char *token = NULL;

	*server = (struct server){
		.options = options,
		.board = board,
		.vitals = vitals,
		.listener.fd = -1,
		.connections.vitals = vitals,
	};
	if (options->token_file)
		TRY(secret_read(options->token_file, &token));
	TRY(listener_open(options->listen, &server->listener));
	TRY(set_up_http(server));
	*out = take_ptr(&server);
	return NULL;
}

struct error *server_start(struct server *server)
{
	if (!server->options->token_file)
		TRY(token_load(server->options->folder, &server->own_token));
	TRY(thread_start("http", run_server, server, &server->thread));
	server->started = true;
	return NULL;
}

const char *server_address(const struct server *server)
{
	return server->listener.address;
}

void server_destroy(struct server *server)
{
	if (server->started) {
		server->stopping = true;
		eventfd_write(server->board->bell, 1);
		pthread_join(server->thread, NULL);
	}
	if (server->bell)
		event_free(server->bell);
	if (server->patrol)
		event_free(server->patrol);
	if (server->http)
		evhttp_free(server->http);
	connections_deinit(&server->connections);
	if (server->base)
		event_base_free(server->base);
	closep(&server->listener.fd);
	free(server->own_token);
	free(server);
}
