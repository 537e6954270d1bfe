/* A container, as its engine names it. */
#pragma once

#include <stdbool.h>

/* The names are raw text of the engine's files, and "" where there is none. */
struct container {
	const char *id;
	const char *name; /* the start of the id, if the engine gives no other */
	const char *pod, *namespace;
	const char *pod_id; /* tells pods of one name apart */
	bool named;         /* by its engine */
};

/* "namespace/pod/name", with the parts that it has. The caller frees it. */
char *container_full_name(const struct container *container);
