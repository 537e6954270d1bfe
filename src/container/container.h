/* Which container a process is in, and what its engine calls it. */
#pragma once

#include "base/intern.h"
#include "host/cgroup.h"

/* The names are raw text of the engine's files, and "" where there is none. */
struct container {
	const char *id;
	const char *name; /* the start of the id, if the engine gives no other */
	const char *pod, *namespace;
	const char *pod_id; /* tells pods of one name apart */
	bool named;         /* by its engine */
};

/* Those met so far. Zero-initialise it. */
struct containers {
	struct intern keys, text;
	VEC(struct container *) all; /* by the number of its key, less 1 */
	struct arena arena;
};

/*
 * NULL if the process is in none. `cgroup` is its own, and `nested` says that its PID
 * namespace is below ours. The result holds until containers_deinit().
 */
const struct container *containers_meet(struct containers *containers, pid_t pid,
					const char *cgroup, bool nested);
/* The container that the cgroup belongs to, if one of its processes was met; or NULL. */
const struct container *containers_find(const struct containers *containers, const char *cgroup);
/* Leaves it empty and ready for use. */
void containers_deinit(struct containers *containers);

/* "namespace/pod/name", with the parts that it has. The caller frees it. */
char *container_full_name(const struct container *container);
