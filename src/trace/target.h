/* What the user asked to trace, and how that reaches a BPF program that includes bpf/target.h. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/vec.h"
#include "bpf/target_filter.h"
#include "host/proc.h"

/* What container/select.h made of --container. */
struct target_containers {
	char *list;                      /* as it was given; NULL for any other target */
	VEC(struct cgroup_name) cgroups; /* with TARGET_CGROUP */
	uint32_t hierarchy;
	pid_list first_pids;
};

/* Zero-initialise it. */
struct target {
	enum target_mode mode;
	VEC(pid_t) ids;
	const char *name; /* borrowed: the comm, the cgroup's path or the command */
	struct target_containers containers;
	bool no_children;
};

/*
 * Takes one option's value: a list of ids with commas, a name, or NULL for TARGET_ALL. Ids may be
 * added several times; two kinds of target are a usage error. `flag` names the option in errors.
 */
struct error *target_add(struct target *target, enum target_mode mode, const char *flag,
			 const char *value);
/* Checks that the target exists, and fills the program's `target_filter` before it is loaded. */
struct error *target_make_filter(const struct target *target, struct target_filter *filter);
/*
 * Fills the programs' maps, after they are loaded and before they are attached. A later call
 * replaces the cgroups of containers.
 */
struct error *target_fill_maps(const struct target *target, const struct bpf_object *programs);
/* Such as "pid 4121" or "cgroup /shop". The caller frees it. */
char *target_describe(const struct target *target);
void target_deinit(struct target *target);
