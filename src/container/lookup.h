/* Which container a process is in, and what its engine calls it. */
#pragma once

#include "base/intern.h"
#include "container/container.h"
#include "host/cgroup.h"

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
