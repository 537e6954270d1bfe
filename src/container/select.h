/* From the names and ids that --container takes to a target. */
#pragma once

#include "host/proc.h"
#include "trace/target.h"

/*
 * Adds the running containers of a list with commas. The target becomes their cgroups or, if one
 * has none, their first processes. `flag` names the option in errors.
 */
struct error *containers_select(struct target *target, const char *flag, const char *list);
/* The processes that the target's containers have now. */
pid_list containers_list_processes(const struct target *target);

/* For a target that outlasts its containers. Zero-initialise it. */
struct container_watch {
	struct target current; /* unset until it first differs from what was given */
	bool incomplete;       /* a name had no container at the last look */
	uint64_t looked_ns;
};

/* Once a container has ended, looks for its name again. Returns the new target, or NULL. */
const struct target *container_watch_poll(struct container_watch *watch, const struct target *given,
					  uint64_t now_ns);
void container_watch_deinit(struct container_watch *watch);
