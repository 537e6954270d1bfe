/*
 * Some programs copy their code to huge pages, at the address where it was. The kernel then shows
 * anonymous memory there, but the file's names and tables still hold.
 */
#pragma once

#include "unwind/space.h"

/* Whether a new region only takes the place of a file's code. `executable` may be NULL. */
bool remap_keeps_code(const struct space *space, const struct map_region *region, pid_t tid,
		      const char *executable);
/* In a space just read from /proc, gives such copies their files back. */
void remap_restore_files(struct space **space, struct object_store *store,
			 const struct file_owner *owner);
