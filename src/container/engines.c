#include "container/engines.h"

#include <jansson.h>
#include <libgen.h>

#include "base/units.h"
#include "symbols/files.h"

enum {
	MAX_STATE_FILE_SIZE = 16 * MIB,
	MAX_ARGUMENTS_SIZE = 16 * KIB,
};

/* What the kubelet and cAdvisor call the container that only holds a pod's namespaces. */
#define SANDBOX_NAME "POD"
#define CRI_O_SANDBOX_ID "io.kubernetes.cri-o.SandboxID"

struct reading {
	const struct monitor *monitor;
	int root;
	struct intern *text;
	struct container *container;
};

/* The keys under which a CRI runtime has the kubelet's names. */
struct pod_keys {
	const char *name, *pod, *namespace, *pod_id;
};

static const struct pod_keys containerd_keys = {
	"io.kubernetes.cri.container-name",
	"io.kubernetes.cri.sandbox-name",
	"io.kubernetes.cri.sandbox-namespace",
	"io.kubernetes.cri.sandbox-id",
};
/* The kubelet's own labels, which CRI-O makes annotations and cri-dockerd leaves as labels. */
static const struct pod_keys kubelet_keys = {
	"io.kubernetes.container.name",
	"io.kubernetes.pod.name",
	"io.kubernetes.pod.namespace",
	"io.kubernetes.pod.uid",
};

static bool is_id(const char *text)
{
	return strspn(text, "0123456789abcdef") == CONTAINER_ID_LENGTH &&
	       !text[CONTAINER_ID_LENGTH];
}

/* The word after `flag` among words that each end in a NUL, or "". */
static const char *argument(const char *words, size_t size, const char *flag)
{
	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		if (!strcmp(word, flag) && word + strlen(word) + 1 < words + size)
			return word + strlen(word) + 1;
	return "";
}

static bool recognise_conmon(const char *id, struct monitor *out)
{
	char words[MAX_ARGUMENTS_SIZE];
	size_t size = file_read_proc(out->pid, "cmdline", words, sizeof(words));
	const char *own_id = argument(words, size, "-c"), *bundle = argument(words, size, "-b");

	if (!is_id(own_id) || (id && strcmp(id, own_id) != 0))
		return false;

	/* The bundle is STORE/ID/userdata, and that of a `podman exec` lies below it. */
	const char *end = strstr(bundle, own_id);

	if (!end)
		return false;
	snprintf(out->id, sizeof(out->id), "%s", own_id);
	snprintf(out->bundle, sizeof(out->bundle), "%.*s%s/userdata", (int)(end - bundle), bundle,
		 own_id);
	snprintf(out->first_name, sizeof(out->first_name), "%s", argument(words, size, "-n"));
	return true;
}

/* One shim serves a whole pod. It runs in the bundle of the first container, beside the others. */
static bool recognise_shim(const char *id, struct monitor *out)
{
	_cleanup_free_ char *link = xasprintf("/proc/%d/cwd", out->pid);
	char folder[PATH_MAX] = {};

	if (readlink(link, folder, sizeof(folder) - 1) < 0)
		return false;
	out->is_shim = true;
	snprintf(out->bundle, sizeof(out->bundle), "%s/%s", dirname(folder), id);
	return true;
}

bool monitor_recognise(const struct proc_task *process, const char *id, struct monitor *out)
{
	out->pid = process->pid;
	out->is_shim = false;
	out->first_name[0] = '\0';
	snprintf(out->id, sizeof(out->id), "%s", id ?: "");
	if (!strcmp(process->comm, "conmon"))
		return recognise_conmon(id, out);
	if (id && !strcmp(process->comm, "containerd-shim"))
		return recognise_shim(id, out);
	if (!id || strcmp(process->comm, "conmonrs") != 0)
		return false;
	/* It learns of bundles over a socket, so only CRI-O's default place can be tried. */
	snprintf(out->bundle, sizeof(out->bundle),
		 "/run/containers/storage/overlay-containers/%s/userdata", id);
	return true;
}

/* NULL if it is missing or is no JSON, which jansson's getters take for an empty value. */
static _printf_(2, 3) json_t *load(const struct reading *reading, const char *format, ...)
{
	_cleanup_free_ char *path = FORMAT_ARGUMENTS(format);
	struct stat status;
	_cleanup_close_ int held = file_hold_in_root(reading->root, path, LINKS_ALL, &status);

	if (held < 0 || status.st_size > MAX_STATE_FILE_SIZE)
		return NULL;

	_cleanup_close_ int fd = file_open_held(held);
	_cleanup_free_ char *bytes = xmalloc(status.st_size + 1);
	ssize_t size = fd < 0 ? -1 : read(fd, bytes, status.st_size);

	/* Limits in these files go up to 2^64 - 1, which is more than jansson's integers hold. */
	return size < 0 ? NULL : json_loadb(bytes, size, JSON_DECODE_INT_AS_REAL, NULL);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static const char *keep(const struct reading *reading, const char *text)
{
	return intern_get(reading->text,
			  intern_bytes(reading->text, text, strnlen(text, NAME_MAX)));
}

static bool set_name(const struct reading *reading, const char *name)
{
	if (!*name)
		return false;
	reading->container->name = keep(reading, name);
	reading->container->named = true;
	return true;
}

static bool read_pod(const struct reading *reading, const json_t *values,
		     const struct pod_keys *keys)
{
	struct container *container = reading->container;
	const char *name = text_at(values, keys->name);

	if (!*text_at(values, keys->pod))
		return false;
	container->pod = keep(reading, text_at(values, keys->pod));
	container->namespace = keep(reading, text_at(values, keys->namespace));
	container->pod_id = keep(reading, text_at(values, keys->pod_id));
	return set_name(reading, *name ? name : SANDBOX_NAME);
}

/* Docker mounts files such as DATA_ROOT/containers/ID/hostname into every container. */
static char *docker_folder(const json_t *config)
{
	static const char middle[] = "/containers/";
	const json_t *mounts = json_object_get(config, "mounts");

	for (size_t i = 0; i < json_array_size(mounts); i++) {
		_cleanup_free_ char *source = xstrdup(text_at(json_array_get(mounts, i), "source"));
		const char *folder = dirname(source), *id = strrchr(folder, '/');
		size_t length = id ? id + 1 - folder : 0;

		if (length >= strlen(middle) && is_id(id + 1) &&
		    !strncmp(id + 1 - strlen(middle), middle, strlen(middle)))
			return xstrndup(folder, length);
	}
	return xstrdup("/var/lib/docker/containers/");
}

static void read_docker(const struct reading *reading, const json_t *config)
{
	_cleanup_free_ char *folder = docker_folder(config);
	json_auto_t *state = load(reading, "%s%s/config.v2.json", folder, reading->monitor->id);
	const json_t *labels = json_object_get(json_object_get(state, "Config"), "Labels");
	const char *name = text_at(state, "Name");

	if (!read_pod(reading, labels, &kubelet_keys))
		set_name(reading, name + (*name == '/'));
}

/* The storage library's list has the name of now, where conmon has the one before a rename. */
static bool read_storage_list(const struct reading *reading, const char *file)
{
	json_auto_t *list = load(reading, "%s/../../%s", reading->monitor->bundle, file);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		const json_t *name = json_array_get(json_object_get(entry, "names"), 0);

		if (!strcmp(text_at(entry, "id"), reading->monitor->id))
			return set_name(reading, json_string_value(name) ?: "");
	}
	return false;
}

/*
 * A pod's name is only in Podman's database, which Podman alone may open. It is also the default
 * host name of the pod's infra container. Without one, the sandbox's id is the pod's own.
 */
static void read_podman_pod(const struct reading *reading, const char *sandbox)
{
	json_auto_t *infra = load(reading, "%s/../../%s/userdata/config.json",
				  reading->monitor->bundle, sandbox);
	_cleanup_free_ char *short_id = xstrndup(sandbox, CONTAINER_SHORT_ID);
	const char *hostname = text_at(infra, "hostname");

	reading->container->pod = keep(reading, *hostname ? hostname : short_id);
	reading->container->pod_id = keep(reading, sandbox);
}

static void read_podman(const struct reading *reading, const json_t *annotations)
{
	const char *sandbox = text_at(annotations, CRI_O_SANDBOX_ID);

	if (!read_storage_list(reading, "containers.json") &&
	    !read_storage_list(reading, "volatile-containers.json"))
		set_name(reading, reading->monitor->first_name);
	if (is_id(sandbox))
		read_podman_pod(reading, sandbox);
}

void monitor_read_names(const struct monitor *monitor, struct intern *text,
			struct container *container)
{
	_cleanup_close_ int root = file_hold_root(monitor->pid);
	const struct reading reading = { monitor, root, text, container };
	json_auto_t *config = load(&reading, "%s/config.json", monitor->bundle);
	const json_t *annotations = json_object_get(config, "annotations");

	if (monitor->is_shim) {
		if (!read_pod(&reading, annotations, &containerd_keys) &&
		    !set_name(&reading, text_at(annotations, "nerdctl/name")))
			read_docker(&reading, config);
	} else if (read_pod(&reading, annotations, &kubelet_keys)) {
		/* This is the id that `crictl pods` shows. */
		if (*text_at(annotations, CRI_O_SANDBOX_ID))
			container->pod_id = keep(&reading, text_at(annotations, CRI_O_SANDBOX_ID));
	} else {
		read_podman(&reading, annotations);
	}
}
