#include "unit/lib/empty_folder.h"

#include <glob.h>

#include "base/alloc.h"

int empty_folder_enter(void **state)
{
	char *path = xasprintf("%s/wallprof-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

int empty_folder_leave(void **state)
{
	_cleanup_free_ char *path = *state;
	_cleanup_free_ char *pattern = xasprintf("%s/*", path);
	_cleanup_(globfree) glob_t files = {};

	glob(pattern, 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		unlink(files.gl_pathv[i]);
	return chdir("/") ?: rmdir(path);
}

int empty_folder_count(void)
{
	_cleanup_(globfree) glob_t files = {};

	glob("*", 0, NULL, &files);
	return (int)files.gl_pathc;
}
