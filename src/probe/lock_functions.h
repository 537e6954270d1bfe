/* The functions of libc that take and release a lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lock_function {
	const char *name;
	uint8_t lock_size, argument;
	bool releases, takes; /* as it begins, and as it returns */
};

/* NULL for any other. */
const struct lock_function *lock_function_find(const char *name);
