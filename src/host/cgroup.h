/* Cgroups, of v1 and v2. */
#pragma once

#include <limits.h>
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

/*
 * The process's cgroup in the unified hierarchy, or in the cpu one if that says more; or NULL. Free
 * it. `hierarchy` may be NULL.
 */
char *cgroup_of_process(pid_t pid, uint32_t *hierarchy);

enum {
	CONTAINER_ID_LENGTH = 64,
	CONTAINER_SHORT_ID = 12, /* as much as the engines show of one */
};

/* The engines name a container's cgroup after its id. */
struct container_cgroup {
	char name[NAME_MAX + 1]; /* of the cgroup, without its parents */
	char id[CONTAINER_ID_LENGTH + 1];
	bool id_is_name; /* as with LXC */
};

/* Whether the path is that of a container's cgroup, or of one below it. */
bool cgroup_container(const char *path, struct container_cgroup *out);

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
