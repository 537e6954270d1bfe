/* Keeps a command from writing its output over its input. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Whether both paths lead to one existing file. `other` may be NULL. */
static inline bool same_file(const char *one, const char *other)
{
	struct stat first, second;

	return other && stat(one, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
