/* Shortens the names that runtimes write in perf maps, so that all tiers of a function merge. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct jit_name {
	const char *function;
	const char *file; /* or NULL */
	uint32_t line;    /* where the function begins */
};

/* A name of no known form is kept as it is. */
struct jit_name jit_name_parse(const char *raw, struct arena *arena);
