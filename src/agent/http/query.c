#include "agent/http/query.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "base/units.h"

enum {
	DEFAULT_SECONDS = 30,
	MAX_SECONDS = 120, /* their windows are held in memory */
};

enum profile_kind query_profile_kind(const char *path)
{
	static const char *const paths[PROFILE_KIND_COUNT] = {
		[PROFILE_WALL] = "/debug/pprof/wall",
		[PROFILE_CPU] = "/debug/pprof/profile",
		[PROFILE_OFFCPU] = "/debug/pprof/offcpu",
		[PROFILE_WAKEUP] = "/debug/pprof/wakeup",
		[PROFILE_TASK] = "/debug/pprof/goroutine_wait",
		[PROFILE_REQUEST] = "/debug/pprof/request",
	};
	enum profile_kind kind = 0;

	while (kind < PROFILE_KIND_COUNT && (!paths[kind] || strcmp(paths[kind], path) != 0))
		kind++;
	return kind;
}

static struct error *take_parameter(const char *key, const char *value,
				    struct profile_request *request, uint64_t *seconds)
{
	if (strcmp(key, "seconds") == 0)
		return parse_number("seconds", value, 1, MAX_SECONDS, seconds);
	if (strcmp(key, "idle") == 0) {
		request->show_idle = strcmp(value, "show") == 0;
		request->options.hide_idle = strcmp(value, "hide") == 0;
		if (!request->show_idle && !request->options.hide_idle &&
		    strcmp(value, "fold") != 0)
			return error_usage("idle: give show, fold or hide");
		return NULL;
	}
	if (strcmp(key, "types") == 0) {
		request->options.for_parca = strcmp(value, "parca") == 0;
		if (!request->options.for_parca && strcmp(value, "pprof") != 0)
			return error_usage("types: give pprof or parca");
		return NULL;
	}
	for (enum service_label label = 0; label < LABEL_COUNT; label++) {
		if (strcmp(key, service_label_names[label]) == 0) {
			free(request->labels[label]);
			request->labels[label] = xstrdup(value);
			return NULL;
		}
	}
	return error_usage("unknown parameter '%s': there are seconds, idle, types, comm, unit, "
			   "container, pod and namespace",
			   key);
}

struct error *query_parse(const char *query, struct profile_request *request, uint64_t *duration_ns)
{
	_cleanup_(evhttp_clear_headers) struct evkeyvalq parameters = {};
	uint64_t seconds = DEFAULT_SECONDS;

	if (evhttp_parse_query_str(query ?: "", &parameters))
		return error_usage("the query is not KEY=VALUE&...");
	for (const struct evkeyval *each = parameters.tqh_first; each; each = each->next.tqe_next)
		TRY(take_parameter(each->key, each->value, request, &seconds));
	*duration_ns = seconds * NS_PER_S;
	return NULL;
}
