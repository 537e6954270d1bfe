/* Cgroups, of v1 and v2. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "host/proc.h"

struct cgroup_ref {
	uint64_t id;
	uint32_t hierarchy; /* 0 for v2 */
};

/* `path` is a cgroup's directory, or its name as /proc/PID/cgroup shows it. */
struct error *cgroup_find(const char *path, struct cgroup_ref *out);
/* The directory of the cgroup that such a path means. The caller frees it. */
struct error *cgroup_directory_of(const char *path, char **out);
/* Those in it and below it. A pid may come twice, and is 0 if it is outside our namespace. */
pid_list cgroup_list_processes(const char *directory);

/* The process's cgroup in the unified hierarchy, or else in the cpu one; or NULL. Free it. */
char *cgroup_of_process(pid_t pid);

/* Such as "docker 3f2a9c1b7d44", if the cgroup's path is a container's; or NULL. Free it. */
char *cgroup_container(const char *path);

/* From cpu.stat. */
struct cgroup_throttling {
	uint64_t periods, throttled_periods, throttled_ns;
};

/* Where the hierarchy with the cpu controller is mounted, or NULL. */
const char *cgroup_cpu_mount(struct arena *arena, bool *unified);
/* The process's cgroup in the unified hierarchy or in v1's cpu one; or NULL. Free it. */
char *cgroup_cpu_path(pid_t pid, bool unified);
/* In CPUs; 0 if there is none. */
double cgroup_read_quota(const char *directory, bool unified);
struct cgroup_throttling cgroup_read_throttling(const char *directory);
