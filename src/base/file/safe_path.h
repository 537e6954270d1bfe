/* Finds where a path leads, for root to write there, though others may own the folders on the way.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* Zero-initialise it. */
struct safe_path {
	int folder; /* held, so that it cannot be swapped for another; valid if `name` is set */
	char *name; /* in that folder */
	char *whole;
	bool exists;
	bool is_descriptor; /* the name is a link of /proc to a pipe or a device */
	struct stat status;
};

/*
 * Follows links, except that root follows none that belongs to a user other than `trusted`, and
 * accepts no FIFO of theirs. A link that leads nowhere is an error.
 */
struct error *safe_path_resolve(struct safe_path *out, const char *path, uid_t trusted);
void safe_path_deinit(struct safe_path *path);
