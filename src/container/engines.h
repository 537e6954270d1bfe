/*
 * What Podman, Docker, containerd and CRI-O keep on disk about a running container.
 *
 * Each leaves a monitor as the parent of the container's first process, and the monitor shows where
 * the container's OCI bundle is. Paths are opened under the monitor's root. So it does not matter
 * where an engine was told to keep its state, whose it is, or whether we are in a container too.
 */
#pragma once

#include <limits.h>

#include "base/intern.h"
#include "container/container.h"
#include "host/cgroup.h"

struct monitor {
	pid_t pid;
	bool is_shim; /* containerd's, which Docker uses too; otherwise it is conmon */
	char id[CONTAINER_ID_LENGTH + 1];
	char bundle[PATH_MAX];
	char first_name[NAME_MAX + 1]; /* the container's when it started, if the monitor has it */
};

/* Whether the process monitors the container with this id; with NULL, one whose id it gives. */
bool monitor_recognise(const struct proc_task *process, const char *id, struct monitor *out);
/* Sets the names that the engine's files hold. Their text goes into `text`. */
void monitor_read_names(const struct monitor *monitor, struct intern *text,
			struct container *container);
