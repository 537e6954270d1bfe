#include "agent/push/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <event2/http.h>
#include <sys/param.h>

#include "agent/common/secret.h"
#include "base/units.h"
#include "base/version.h"
#include "render/message.h"

#define LIBRARY "libcurl.so.4"
#define CURL_FUNCTIONS(X) \
	X(easy_init);     \
	X(easy_setopt);   \
	X(easy_perform);  \
	X(easy_getinfo);  \
	X(easy_cleanup);  \
	X(easy_strerror); \
	X(slist_append);  \
	X(slist_free_all)

enum {
	MAX_QUOTED_BYTES = 300
};

DEFINE_CLEANUP(struct evhttp_uri *, evhttp_uri_free)

struct client {
#define FUNCTION_MEMBER(name) __typeof__(curl_##name) *(name)
	CURL_FUNCTIONS(FUNCTION_MEMBER);
	const struct push_options *options;
	const _Atomic uint64_t *deadline_ns;
	const char *path;
	uint64_t timeout_ns;
	bool loopback;
	CURL *handle;
	struct curl_slist *headers;
	char failure[CURL_ERROR_SIZE];
	char reply[1024]; /* its start, for the log */
};

#define SET(client, option, value) (client)->easy_setopt((client)->handle, CURLOPT_##option, value)

static struct error *open_library(struct client *client)
{
#ifdef WALLPROF_STATIC
	(void)client;
	return error_hint(error_new("the static build of wallprof cannot push"),
			  "use the package, or have the server scrape /debug/pprof/");
#else
	/* It stays loaded: the libraries that it brings leave exit handlers behind. */
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool whole = library;

#define LOOK_UP(name) whole = whole && (client->name = dlsym(library, "curl_" #name))
	CURL_FUNCTIONS(LOOK_UP);
	client->handle = whole ? client->easy_init() : NULL;
	if (!client->handle)
		return error_hint(error_new("cannot push: " LIBRARY " cannot be loaded"),
				  "install libcurl4");
	return NULL;
#endif
}

/* No error quotes the URL, which may hold a password. */
static struct error *check_url(const char *name, const struct push_options *options, bool *loopback)
{
	_cleanup_(evhttp_uri_freep) struct evhttp_uri *uri = evhttp_uri_parse(options->url);
	const char *scheme = (uri ? evhttp_uri_get_scheme(uri) : NULL) ?: "";
	const char *host = (uri ? evhttp_uri_get_host(uri) : NULL) ?: "";
	bool plain = strcasecmp(scheme, "http") == 0;

	if ((!plain && strcasecmp(scheme, "https") != 0) || !*host || evhttp_uri_get_query(uri) ||
	    evhttp_uri_get_fragment(uri))
		return error_hint(error_usage("--%s is not the base URL of a server", name),
				  "give http://HOST:PORT or https://HOST[/PREFIX]");
	if (evhttp_uri_get_userinfo(uri))
		return error_hint(
			error_usage("--%s holds credentials, which others could see", name),
			"put USER:PASSWORD in a file, and give --%s-basic-file", name);
	*loopback = strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
		    (strncmp(host, "127.", 4) == 0 && !host[strspn(host, "0123456789.")]);
	if (plain && !*loopback && (options->basic_file || options->bearer_file))
		message_warning("the credentials for %s travel unencrypted; hint: use https", name);
	return NULL;
}

static struct error *check_options(const char *name, const struct push_options *options)
{
	if (options->basic_file && options->bearer_file)
		return error_hint(error_usage("two kinds of credentials for %s", name),
				  "give --%s-basic-file or --%s-bearer-file", name, name);
	if (options->ca_file && access(options->ca_file, R_OK))
		return error_from_errno("cannot read the certificates in %s", options->ca_file);
	for (const char *at = options->tenant ?: ""; *at; at++)
		if (!isgraph((uint8_t)*at))
			return error_usage("--%s-tenant must be one word of ASCII", name);
	return NULL;
}

static struct error *load_credentials(struct client *client)
{
	const struct push_options *options = client->options;
	_cleanup_free_ char *secret = NULL;

	if (options->bearer_file) {
		TRY(secret_read(options->bearer_file, &secret));
		SET(client, HTTPAUTH, CURLAUTH_BEARER);
		SET(client, XOAUTH2_BEARER, secret);
	} else if (options->basic_file) {
		TRY(secret_read(options->basic_file, &secret));
		if (!strchr(secret, ':'))
			return error_new("%s does not hold USER:PASSWORD", options->basic_file);
		SET(client, HTTPAUTH, CURLAUTH_BASIC);
		SET(client, USERPWD, secret);
	}
	return NULL;
}

static size_t keep_reply(const char *bytes, size_t one, size_t size, void *context)
{
	struct client *client = context;
	size_t used = strlen(client->reply);

	snprintf(client->reply + used, sizeof(client->reply) - used, "%.*s", (int)size, bytes);
	return one * size;
}

static int is_overdue(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
		      curl_off_t up)
{
	const struct client *client = context;

	(void)down_total, (void)down, (void)up_total, (void)up;
	return clock_ns(CLOCK_MONOTONIC) >= *client->deadline_ns;
}

/* libcurl's defaults verify the certificate and its name, and follow no redirect. */
static void configure(struct client *client)
{
	const struct push_options *options = client->options;
	int length = (int)strlen(options->url);
	_cleanup_free_ char *url = xasprintf("%.*s%s", length - (options->url[length - 1] == '/'),
					     options->url, client->path);
	_cleanup_free_ char *tenant = xasprintf("X-Scope-OrgID: %s", options->tenant ?: "");

	client->headers = client->slist_append(NULL, "Content-Type: application/json");
	client->headers = client->slist_append(client->headers, "Expect:");
	if (options->tenant)
		client->headers = client->slist_append(client->headers, tenant);
	if (options->ca_file) {
		SET(client, CAINFO, options->ca_file);
		SET(client, CAPATH, NULL);
	}
	SET(client, URL, url);
	SET(client, HTTPHEADER, client->headers);
	SET(client, USERAGENT, "wallprof/" WALLPROF_VERSION);
	SET(client, TIMEOUT_MS, (long)(client->timeout_ns / NS_PER_MS));
	SET(client, NOSIGNAL, 1L);
	SET(client, ERRORBUFFER, client->failure);
	SET(client, WRITEFUNCTION, keep_reply);
	SET(client, WRITEDATA, client);
	SET(client, NOPROGRESS, 0L);
	SET(client, XFERINFOFUNCTION, is_overdue);
	SET(client, XFERINFODATA, client);
	/* A proxy from the environment would take it for its own loopback. */
	if (client->loopback)
		SET(client, PROXY, "");
}

struct error *client_create(const char *name, const struct push_options *options, const char *path,
			    uint64_t timeout_ns, const _Atomic uint64_t *deadline_ns,
			    struct client **out)
{
	_cleanup_(client_destroyp) struct client *client = xcalloc(1, sizeof(*client));

	client->options = options;
	client->deadline_ns = deadline_ns;
	client->path = path;
	client->timeout_ns = timeout_ns;
	TRY(check_url(name, options, &client->loopback));
	TRY(check_options(name, options));
	TRY(open_library(client));
	TRY(load_credentials(client));
	configure(client);
	*out = take_ptr(&client);
	return NULL;
}

struct error *client_copy(const struct client *model, struct client **out)
{
	_cleanup_(client_destroyp) struct client *client = xmalloc(sizeof(*client));

	*client = *model;
	client->handle = client->easy_init();
	if (!client->handle)
		return error_new("cannot push: " LIBRARY " gives no more handles");
	configure(client);
	*out = take_ptr(&client);
	return NULL;
}

/* Pyroscope answers 429 for its rate limit, which passes in seconds, but also for these. */
static bool is_over_quota(const char *reply)
{
	return strstr(reply, "series limit exceeded") || strstr(reply, "reached, next reset at");
}

static struct error *judge_reply(const char *reply, struct answer *answer)
{
	long status = answer->status;
	bool over_quota = status == 429 && is_over_quota(reply);

	reply += strspn(reply, " \t\r\n");
	answer->may_pass =
		status == 408 || status == 409 || (status == 429 && !over_quota) || status >= 500;
	if (status / 100 != 2)
		return error_new("status %ld: %.*s", status,
				 (int)MIN(strcspn(reply, "\r\n"), MAX_QUOTED_BYTES), reply);
	/* Parca answers an unknown path with its web page, and a proxy may with a login form. */
	if (*reply && *reply != '{')
		return error_hint(
			error_new("status %ld, but from a web page and not the API", status),
			"give the server's base URL, with its path prefix if it has one");
	return NULL;
}

struct error *client_post(struct client *client, const char *json, struct answer *answer)
{
	curl_off_t retry_after = 0;

	*answer = (struct answer){ .may_pass = true };
	client->failure[0] = client->reply[0] = '\0';
	TRY(load_credentials(client));
	SET(client, POSTFIELDS, json);

	CURLcode code = client->easy_perform(client->handle);

	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return error_hint(error_new("%s", client->failure),
				  "if the server has an authority of its own, give its CA file");
	if (code != CURLE_OK)
		return error_new("%s",
				 *client->failure ? client->failure : client->easy_strerror(code));
	client->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &answer->status);
	client->easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &retry_after);
	answer->retry_after_ns = MIN(MAX(retry_after, 0), INT32_MAX) * NS_PER_S;
	return judge_reply(client->reply, answer);
}

void client_destroy(struct client *client)
{
	if (client->handle) {
		client->easy_cleanup(client->handle);
		client->slist_free_all(client->headers);
	}
	free(client);
}
