#include "agent/interval/service.h"

#include <dirent.h>

#include "agent/common/exposition.h"
#include "base/escape.h"
#include "host/cgroup.h"

enum {
	POD_UID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32,
	MAX_LABEL_BYTES = 255,
	MAX_ANCESTORS = 16,
};

const char *const service_label_names[LABEL_COUNT] = { "comm", "unit", "container", "pod",
						       "namespace" };

struct namer {
	struct services *services;
	const struct capture *capture;
	const char *pod_logs;
	struct map by_pid;
	struct intern places; /* a comm, a cgroup and a container */
	VEC(uint32_t) place_services;
};

static const char *keep(struct services *services, const char *raw, size_t length)
{
	_cleanup_free_ char *cut =
		xstrndup(raw, length < MAX_LABEL_BYTES ? length : MAX_LABEL_BYTES);
	_cleanup_free_ char *text = escape_copy(cut, ESCAPE_TEXT);

	return intern_get(&services->text, intern_text(&services->text, text));
}

/* The innermost service. Scopes are numbered by session or by run, so they name nothing lasting. */
static const char *find_unit(struct services *services, const char *cgroup)
{
	static const char ending[] = ".service";
	const char *unit = "";

	for (const char *part = cgroup; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length > strlen(ending) &&
		    strncmp(part + length - strlen(ending), ending, strlen(ending)) == 0)
			unit = keep(services, part, length);
		part += length;
	}
	return unit;
}

/*
 * As in /kubepods/burstable/podUID or, with '_' for '-', kubepods-burstable-podUID.slice. In a
 * cgroup namespace the ancestors that are shared with the agent have no names: /../../podUID.
 */
static bool find_pod_uid(const char *cgroup, char uid[POD_UID_LENGTH + 1])
{
	const char *from = strncmp(cgroup, "/../", 4) == 0 ? cgroup : strstr(cgroup, "kubepods");

	for (const char *at = from; at && (at = strstr(at, "pod"));) {
		bool starts_word = at[-1] == '/' || at[-1] == '-';

		at += strlen("pod");

		size_t length = strspn(at, "0123456789abcdef-_");

		if (!starts_word || (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH))
			continue;
		for (size_t i = 0; i < length; i++)
			uid[i] = (char)(at[i] == '_' ? '-' : at[i]);
		uid[length] = '\0';
		return true;
	}
	return false;
}

static void name_pod(struct namer *namer, const char *uid, struct service *service)
{
	DIR *logs = opendir(namer->pod_logs);

	service->labels[LABEL_POD] = keep(namer->services, uid, SIZE_MAX);
	if (!logs)
		return;
	for (const struct dirent *entry; (entry = readdir(logs));) {
		const char *name = entry->d_name;
		const char *first = strchr(name, '_'), *last = strrchr(name, '_');

		if (first == last || strcmp(last + 1, uid) != 0)
			continue;
		service->labels[LABEL_NAMESPACE] = keep(namer->services, name, first - name);
		service->labels[LABEL_POD] = keep(namer->services, first + 1, last - first - 1);
		break;
	}
	closedir(logs);
}

static uint32_t add_service(struct services *services, struct service *service)
{
	_cleanup_free_ char *key = NULL;
	size_t size;
	FILE *out = open_memstream(&key, &size);

	for (enum service_label label = 0; label < LABEL_COUNT; label++) {
		if (label != LABEL_COMM && !*service->labels[label])
			continue;
		fputs(label == LABEL_COMM ? "" : ",", out);
		label_write(out, service_label_names[label], service->labels[label]);
	}
	fclose(out);

	uint32_t id = intern_text(&services->keys, key);

	service->key = intern_get(&services->keys, id);
	if (id == services->all.count)
		vec_push(&services->all, *service);
	return id;
}

/* A capture of format 1 has only the cgroup. */
static const char *name_container(struct services *services, const struct capture_process *place)
{
	struct container_cgroup found;

	if (*place->container || !cgroup_container(place->cgroup, &found))
		return keep(services, place->container, SIZE_MAX);
	return keep(services, found.id, found.id_is_name ? SIZE_MAX : CONTAINER_SHORT_ID);
}

static uint32_t name_service(struct namer *namer, const char *comm,
			     const struct capture_process *place)
{
	struct services *services = namer->services;
	struct service service = {};
	char uid[POD_UID_LENGTH + 1];

	service.labels[LABEL_COMM] = keep(services, *comm ? comm : "[unnamed]", SIZE_MAX);
	service.labels[LABEL_UNIT] = find_unit(services, place->cgroup);
	service.labels[LABEL_CONTAINER] = name_container(services, place);
	service.labels[LABEL_POD] = keep(services, place->pod, SIZE_MAX);
	service.labels[LABEL_NAMESPACE] = keep(services, place->namespace, SIZE_MAX);
	if (!*place->pod && find_pod_uid(place->cgroup, uid))
		name_pod(namer, uid, &service);
	return add_service(services, &service);
}

/* A process that was gone before its cgroup could be read was born into its parent's. */
static const struct capture_process *place_of(const struct namer *namer,
					      const struct capture_process *process)
{
	for (int i = 0; i < MAX_ANCESTORS && !*process->cgroup && process->parent_pid; i++)
		process = &namer->capture->processes
				   .items[map_value(&namer->by_pid, process->parent_pid)];
	return process;
}

static uint32_t service_of(struct namer *namer, uint32_t thread)
{
	const struct capture_process *process = capture_thread_process(namer->capture, thread);
	bool kernel = namer->capture->threads.items[thread].kernel_thread;
	const struct capture_process *place =
		kernel ? &namer->capture->processes.items[0] : place_of(namer, process);
	/* Equal text has one address. Kernel workers change their names all the time. */
	const char *key[] = { kernel ? "[kernel]" : process->comm, place->cgroup, place->container,
			      place->container_id };
	uint32_t number = intern_bytes(&namer->places, key, sizeof(key));

	if (number > namer->place_services.count)
		vec_push(&namer->place_services, name_service(namer, key[0], place));
	return namer->place_services.items[number - 1];
}

void services_init(struct services *services, const struct capture *capture, const char *pod_logs)
{
	struct namer namer = { .services = services, .capture = capture, .pod_logs = pod_logs };

	vec_push(&services->all, {});
	services->by_thread = xcalloc(capture->threads.count, sizeof(*services->by_thread));
	for (uint32_t id = 1; id < capture->processes.count; id++)
		map_insert(&namer.by_pid, capture->processes.items[id].pid)->value = id;
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];

		if (thread->role != THREAD_TARGET)
			continue;
		services->by_thread[id] = service_of(&namer, id);

		struct service *service = &services->all.items[services->by_thread[id]];

		for (int state = 0; state < STATE_COUNT; state++)
			service->state_ns[state] += thread->state_ns[state];
		service->switches += thread->switches;
		service->lasting |=
			thread->end_ns - thread->start_ns + NS_PER_MS >= capture->info.window_ns;
	}
	map_deinit(&namer.by_pid);
	intern_deinit(&namer.places);
	vec_deinit(&namer.place_services);
}

void services_deinit(struct services *services)
{
	vec_deinit(&services->all);
	free(services->by_thread);
	intern_deinit(&services->keys);
	intern_deinit(&services->text);
}
