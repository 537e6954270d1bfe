/* Before 3.11 a code object lacks the name of its class. The function that holds it has that. */
#pragma once

#include "runtime/python/objects.h"

/* Zero-initialise it. */
struct methods {
	struct map functions; /* by the address of their code */
	struct map searched;  /* the globals of modules, and how many each had then */
};

/* Such as "Queue.get" for code named "get", which the caller frees; or NULL. */
char *methods_qualified_name(struct methods *methods, struct python_heap *heap, uint64_t globals,
			     uint64_t code, const char *name);
void methods_deinit(struct methods *methods);
