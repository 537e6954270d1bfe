/*
 * The kernel is given one name at a time, and never follows a link or "..". Going up returns to a
 * folder that is still held, so no rename during the walk can lead above the root.
 */
#include "symbols/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"

enum {
	MAX_LINKS = 40, /* as in the kernel */
	MAX_DEPTH = 128,
};

struct path_walk {
	enum file_links links;
	int held[MAX_DEPTH + 1]; /* the root, which is borrowed, and each step below it */
	size_t depth, link_count;
	char *path;
	const char *rest; /* of the path */
};

static void climb_to(struct path_walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->held[walk->depth--]);
}

/* Puts the link's text before the rest of the path. Returns 0 or an errno, as does step(). */
static int follow(struct path_walk *walk, int link)
{
	char target[PATH_MAX];
	struct statfs system;

	if (walk->links == LINKS_NONE || (walk->links == LINKS_IN_FOLDERS && !*walk->rest) ||
	    ++walk->link_count > MAX_LINKS || fstatfs(link, &system) ||
	    system.f_type == PROC_SUPER_MAGIC)
		return ELOOP;

	ssize_t length = readlinkat(link, "", target, sizeof(target));

	if (length <= 0 || length == sizeof(target))
		return ENOENT;

	char *path = xasprintf("%.*s%s", (int)length, target, walk->rest);

	free(walk->path);
	walk->rest = walk->path = path;
	if (target[0] == '/')
		climb_to(walk, 0);
	return 0;
}

static int step(struct path_walk *walk, const char *name)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	int folder = walk->held[walk->depth];
	struct stat status;

	if (!*name || !strcmp(name, "."))
		return 0;
	if (!strcmp(name, "..")) {
		climb_to(walk, walk->depth ? walk->depth - 1 : 0);
		return 0;
	}

	/* Only O_DIRECTORY sets off an automount. */
	_cleanup_close_ int next = *walk->rest ? openat(folder, name, flags | O_DIRECTORY) : -1;

	if (next < 0)
		next = openat(folder, name, flags);
	if (next < 0 || fstat(next, &status))
		return errno;
	if (S_ISLNK(status.st_mode))
		return follow(walk, next);
	if (*walk->rest && !S_ISDIR(status.st_mode))
		return ENOTDIR;
	if (walk->depth == MAX_DEPTH)
		return ENAMETOOLONG;
	walk->held[++walk->depth] = take_fd(&next);
	return 0;
}

int resolve_in_root(int root, const char *path, enum file_links links)
{
	struct path_walk walk = { .links = links, .held = { root }, .rest = path };
	int code = *path ? 0 : ENOENT;

	while (!code && *walk.rest) {
		const char *start = walk.rest + strspn(walk.rest, "/");
		_cleanup_free_ char *name = xstrndup(start, strcspn(start, "/"));

		walk.rest = start + strlen(name);
		code = step(&walk, name);
	}

	int found = code ? -1 : fcntl(walk.held[walk.depth], F_DUPFD_CLOEXEC, 0);

	if (found < 0 && !code)
		code = errno;
	climb_to(&walk, 0);
	free(walk.path);
	errno = code;
	return found;
}
