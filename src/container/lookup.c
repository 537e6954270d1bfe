#include "container/lookup.h"

#include "container/engines.h"

enum {
	MAX_ANCESTORS = 64
};

static struct container *add(struct containers *containers, const char *key, const char *id)
{
	uint32_t number = intern_text(&containers->keys, key);

	if (number > containers->all.count) {
		struct container *container = arena_alloc(&containers->arena, sizeof(*container));

		*container = (struct container){
			.id = arena_strdup(&containers->arena, id),
			.name = arena_printf(&containers->arena, "%.*s", CONTAINER_SHORT_ID, id),
			.pod = "",
			.namespace = "",
			.pod_id = "",
		};
		vec_push(&containers->all, container);
	}
	return containers->all.items[number - 1];
}

/* A process in the container could pose as its monitor, and so give it any name. */
static bool is_inside(pid_t pid, const char *id)
{
	_cleanup_free_ char *cgroup = cgroup_of_process(pid, NULL);
	struct container_cgroup found;

	return cgroup && cgroup_container(cgroup, &found) && !strcmp(found.id, id);
}

/* The nearest ancestor that is the monitor of the container with this id, or of any for NULL. */
static bool find_monitor(pid_t pid, const char *id, struct monitor *monitor)
{
	struct proc_task task;

	if (!proc_read_process(pid, &task))
		return false;
	for (int i = 0; i < MAX_ANCESTORS && task.parent > 1; i++) {
		if (!proc_read_process(task.parent, &task))
			return false;
		if (monitor_recognise(&task, id, monitor) && !is_inside(task.pid, monitor->id))
			return true;
	}
	return false;
}

/* Rootless Podman makes no cgroup under cgroup v1, nor any Podman with --cgroups=disabled. */
static const struct container *meet_without_cgroup(struct containers *containers, pid_t pid)
{
	struct monitor monitor;

	if (!find_monitor(pid, NULL, &monitor))
		return NULL;

	/* Any user can start such a monitor, so it does not speak for a cgroup of that id. */
	_cleanup_free_ char *key = xasprintf("monitored %s", monitor.id);
	struct container *container = add(containers, key, monitor.id);

	if (!container->named)
		monitor_read_names(&monitor, &containers->text, container);
	return container;
}

const struct container *containers_meet(struct containers *containers, pid_t pid,
					const char *cgroup, bool nested)
{
	struct container_cgroup found;
	struct monitor monitor;

	if (!cgroup_container(cgroup, &found))
		return nested ? meet_without_cgroup(containers, pid) : NULL;

	struct container *container = add(containers, found.id, found.id);

	if (found.id_is_name) {
		container->name = container->id;
		container->named = true;
	}
	/* An `exec` may have a parent that says nothing, and the next process one that does. */
	if (!container->named && find_monitor(pid, found.id, &monitor))
		monitor_read_names(&monitor, &containers->text, container);
	return container;
}

const struct container *containers_find(const struct containers *containers, const char *cgroup)
{
	struct container_cgroup found;
	uint32_t number = cgroup_container(cgroup, &found)
				  ? intern_find(&containers->keys, found.id, strlen(found.id))
				  : 0;

	return number ? containers->all.items[number - 1] : NULL;
}

void containers_deinit(struct containers *containers)
{
	intern_deinit(&containers->keys);
	intern_deinit(&containers->text);
	vec_deinit(&containers->all);
	arena_deinit(&containers->arena);
	*containers = (struct containers){};
}
