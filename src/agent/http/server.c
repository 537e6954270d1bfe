#include "agent/http/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "agent/common/secret.h"
#include "agent/common/worker.h"
#include "agent/http/connections.h"
#include "agent/http/listener.h"
#include "agent/http/query.h"
#include "agent/http/token.h"
#include "base/escape.h"
#include "base/units.h"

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
	struct mailbox *mailbox;
	struct self_metrics *self_metrics;
	struct listener listener;
	struct connections connections;
	struct event_base *base;
	struct evhttp *http;
	struct event *done_event;
	struct event *hangup_check; /* pending while profile requests wait */
	char *own_token;            /* NULL with --token-file */
	pthread_t thread;
	bool started, token_failing;
	atomic_bool stopping;
};

/* NULL if the client has gone. */
static struct bufferevent *stream_of(struct evhttp_request *http)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(http);

	return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static void add_header(struct evhttp_request *http, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(http), name, value);
}

static void reply(struct server *server, struct evhttp_request *http, int status, const char *type,
		  const void *body, size_t size)
{
	connections_make_room(&server->connections, stream_of(http));
	add_header(http, "Content-Type", type);
	add_header(http, "X-Content-Type-Options", "nosniff");
	if (evhttp_request_get_command(http) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(http), body, size);
	evhttp_send_reply(http, status, NULL, NULL);
}

static void reply_line(struct server *server, struct evhttp_request *http, int status,
		       const char *raw)
{
	_cleanup_free_ char *text = escape_copy(raw, ESCAPE_TEXT);
	_cleanup_free_ char *line = xasprintf("%s\n", text);

	/* With this header, `go tool pprof` shows the text of an error. */
	add_header(http, "X-Go-Pprof", "1");
	reply(server, http, status, TEXT_TYPE, line, strlen(line));
}

static void serve_health(struct server *server, struct evhttp_request *http)
{
	uint64_t due_ns = server->self_metrics->analyzed_ns + 2 * server->options->interval_ns +
			  HEALTH_GRACE_NS;

	if (clock_ns(CLOCK_MONOTONIC) <= due_ns)
		reply_line(server, http, HTTP_OK, "ok");
	else
		reply_line(server, http, HTTP_SERVUNAVAIL, "no interval has been finished lately");
}

static void serve_metrics(struct server *server, struct evhttp_request *http)
{
	_cleanup_free_ char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	/* First, as they are counted last: the series then cover all the time that these say. */
	self_metrics_write(server->self_metrics, server->options, out);
	mailbox_write_metrics(server->mailbox, out);
	fclose(out);
	reply(server, http, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

static void serve_index(struct server *server, struct evhttp_request *http)
{
	static const char text[] =
		"wallprof agent\n\n"
		"/metrics\n"
		"/healthz\n"
		"/debug/pprof/profile?seconds=30    on a CPU\n"
		"/debug/pprof/offcpu?seconds=30     blocked\n"
		"/debug/pprof/wall?seconds=30       all of the time\n"
		"/debug/pprof/wakeup?seconds=30     blocked, under the waker's stack\n"
		"/debug/pprof/request?seconds=30    what requests waited for\n"
		"/debug/pprof/goroutine_wait?seconds=30\n\n"
		"Profiles also take comm, unit, container, pod, namespace and "
		"idle=show|fold|hide.\n";

	reply(server, http, HTTP_OK, TEXT_TYPE, text, strlen(text));
}

/* libevent does not watch a connection that awaits its reply, and its EV_CLOSED misses a reset. */
static bool is_abandoned(const struct profile_request *request)
{
	struct bufferevent *stream = stream_of(request->http);

	if (request->taken)
		return false;
	return !stream ||
	       poll(&(struct pollfd){ .fd = bufferevent_getfd(stream), .events = POLLRDHUP }, 1,
		    0) > 0;
}

static void cancel_abandoned(struct server *server)
{
	for (struct profile_request *request;
	     (request = mailbox_withdraw(server->mailbox, is_abandoned));) {
		connections_set_awaiting(&server->connections, stream_of(request->http), false);
		/* Only a reply makes libevent free the request and its connection. */
		reply_line(server, request->http, HTTP_BADREQUEST,
			   "keep the connection open until the profile comes");
		profile_request_destroy(request);
	}
}

static void on_hangup_check(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;

	(void)fd, (void)what;
	cancel_abandoned(server);
	if (mailbox_earliest_start_ns(server->mailbox) == UINT64_MAX)
		event_del(server->hangup_check);
}

static void queue_request(struct server *server, struct evhttp_request *http,
			  enum profile_kind kind)
{
	_cleanup_(profile_request_destroyp) struct profile_request *request =
		xcalloc(1, sizeof(*request));
	uint64_t duration_ns = 0;
	_cleanup_error_ struct error *error = query_parse(
		evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http)), request, &duration_ns);

	request->options.kind = kind;
	request->http = http;
	cancel_abandoned(server);
	if (error) {
		reply_line(server, http, HTTP_BADREQUEST, error->message);
	} else if (mailbox_submit(server->mailbox, request, duration_ns)) {
		request = NULL;
		connections_set_awaiting(&server->connections, stream_of(http), true);
		event_add(server->hangup_check, &(struct timeval){ .tv_sec = 1 });
	} else {
		reply_line(server, http, HTTP_TOO_MANY_REQUESTS,
			   "too many profiles are being taken; try again later");
	}
}

static bool is_done(const struct profile_request *request)
{
	return request->done;
}

static void deliver_requests(struct server *server, bool waiting_too)
{
	for (struct profile_request *request;
	     (request = mailbox_withdraw(server->mailbox, waiting_too ? NULL : is_done));) {
		struct evhttp_request *http = request->http;

		connections_set_awaiting(&server->connections, stream_of(http), false);
		if (request->done && !request->error)
			reply(server, http, HTTP_OK, "application/octet-stream",
			      request->profile.bytes, request->profile.size);
		else
			reply_line(server, http, HTTP_SERVUNAVAIL,
				   request->error ? request->error->message
						  : "the agent is stopping");
		profile_request_destroy(request);
	}
}

/*
 * Loopback earns no trust: every user of the host reaches it, and even the metrics tell more than
 * /proc does. A --token-file is read each time, so that the token can be changed.
 */
static bool is_authorized(struct server *server, struct evhttp_request *http)
{
	static const char scheme[] = "Bearer ";
	const char *given =
		evhttp_find_header(evhttp_request_get_input_headers(http), "Authorization");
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

static void on_request(struct evhttp_request *http, void *context)
{
	struct server *server = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http)) ?: "";
	enum profile_kind kind = query_profile_kind(path);

	if (strcmp(path, "/healthz") == 0) {
		serve_health(server, http);
	} else if (!is_authorized(server, http)) {
		add_header(http, "WWW-Authenticate", "Bearer");
		reply_line(
			server, http, HTTP_UNAUTHORIZED,
			"send Authorization: Bearer TOKEN; the agent's log names the token's file");
	} else if (strcmp(path, "/metrics") == 0) {
		serve_metrics(server, http);
	} else if (kind < PROFILE_KIND_COUNT) {
		queue_request(server, http, kind);
	} else if (strcmp(path, "/") == 0 || strcmp(path, "/debug/pprof/") == 0) {
		serve_index(server, http);
	} else {
		reply_line(server, http, HTTP_NOTFOUND, "no such page; / lists them");
	}
}

static void on_request_done(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;
	eventfd_t rings;

	(void)what;
	eventfd_read(fd, &rings);
	deliver_requests(server, false);
	if (server->stopping)
		event_base_loopbreak(server->base);
}

static void *run_server(void *context)
{
	struct server *server = context;

	event_base_dispatch(server->base);
	deliver_requests(server, true);

	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + FAREWELL_NS;

	while (connections_unsent_bytes(&server->connections) &&
	       clock_ns(CLOCK_MONOTONIC) < end_ns) {
		event_base_loop(server->base, EVLOOP_NONBLOCK);
		deliver_requests(server, true);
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
	server->done_event = event_new(server->base, server->mailbox->done_fd, EV_READ | EV_PERSIST,
				       on_request_done, server);
	server->hangup_check = event_new(server->base, -1, EV_PERSIST, on_hangup_check, server);
	if (!server->done_event || !server->hangup_check || event_add(server->done_event, NULL))
		return error_from_errno("cannot start the HTTP server");
	return NULL;
}

struct error *server_create(const struct agent_options *options, struct mailbox *mailbox,
			    struct self_metrics *self_metrics, struct server **out)
{
	_cleanup_(server_destroyp) struct server *server = xmalloc(sizeof(*server));
	_cleanup_free_ char *token = NULL;

	*server = (struct server){
		.options = options,
		.mailbox = mailbox,
		.self_metrics = self_metrics,
		.listener.fd = -1,
		.connections.self_metrics = self_metrics,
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
		eventfd_write(server->mailbox->done_fd, 1);
		pthread_join(server->thread, NULL);
	}
	if (server->done_event)
		event_free(server->done_event);
	if (server->hangup_check)
		event_free(server->hangup_check);
	if (server->http)
		evhttp_free(server->http);
	connections_deinit(&server->connections);
	if (server->base)
		event_base_free(server->base);
	closep(&server->listener.fd);
	free(server->own_token);
	free(server);
}
