#include "agent/push/body.h"

#include <jansson.h>

#include "base/escape.h"

static const struct {
	const char *path;
	const char *names[PROFILE_KIND_COUNT];
} dialects[SERVER_COUNT] = {
	/* Not /ingest, which files any type with "cpu" in its name as CPU time. */
	[SERVER_PYROSCOPE] = { "/push.v1.PusherService/Push",
			       { [PROFILE_CPU] = "process_cpu",
				 [PROFILE_OFFCPU] = "off_cpu",
				 [PROFILE_WALL] = "wall" } },
	/* The names that Parca's interface has titles for. */
	[SERVER_PARCA] = { "/api/profiles/writeraw",
			   { [PROFILE_CPU] = "parca_agent",
			     [PROFILE_OFFCPU] = "parca_agent",
			     [PROFILE_WALL] = "fgprof" } },
};

const char *body_path(enum push_server server)
{
	return dialects[server].path;
}

static void add_label(json_t *labels, const char *name, const char *value)
{
	if (*value)
		json_array_append_new(labels, json_pack("{ssss}", "name", name, "value", value));
}

char *body_create(enum push_server server, enum profile_kind kind, const struct service *service,
		  const char *node, const struct encoded_profile *profile)
{
	_cleanup_free_ char *raw = base64_encode((const uint8_t *)profile->bytes, profile->size);
	_cleanup_free_ char *node_text = escape_copy(node, ESCAPE_TEXT);
	json_t *labels = json_array();

	add_label(labels, "__name__", dialects[server].names[kind]);
	add_label(labels, "node", node_text);
	if (server == SERVER_PYROSCOPE)
		add_label(labels, "service_name", service->labels[LABEL_COMM]);
	for (enum service_label label = 0; label < LABEL_COUNT; label++)
		add_label(labels, service_label_names[label], service->labels[label]);
	if (server == SERVER_PARCA)
		labels = json_pack("{so}", "labels", labels);

	json_auto_t *request = json_pack("{s[{sos[{ss}]}]}", "series", "labels", labels, "samples",
					 "rawProfile", raw);

	return json_dumps(request, JSON_COMPACT);
}
