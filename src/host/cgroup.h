/* Cgroups, of v1 and v2. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct cgroup_ref {
	uint64_t id;
	uint32_t hierarchy; /* 0 for v2 */
};

/* `path` is a cgroup's directory, or its name as /proc/PID/cgroup shows it. */
struct error *cgroup_find(const char *path, struct cgroup_ref *out);

/* The process's cgroup in the unified hierarchy, or else in the cpu one; or NULL. Free it. */
char *cgroup_of_process(pid_t pid);

/* Such as "docker 3f2a9c1b7d44", if the cgroup's path is a container's; or NULL. Free it. */
char *cgroup_container(const char *path);
