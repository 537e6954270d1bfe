#include "base/file/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

enum {
	MAX_LINKS = 40
};

struct walk {
	struct safe_path *at;
	const char *path;
	char *rest;
	uid_t trusted;
	int links;
	bool must_exist; /* the last name came from a link */
};

static void replace(char **text, char *successor)
{
	free(*text);
	*text = successor;
}

static void start_at(struct walk *walk, const char *folder)
{
	closep(&walk->at->folder);
	walk->at->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	replace(&walk->at->whole, xstrdup(*folder == '/' ? "/" : ""));
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static struct error *check_owner(const struct walk *walk)
{
	const struct safe_path *at = walk->at;
	const struct stat *status = &at->status;

	if (geteuid() || !status->st_uid || status->st_uid == walk->trusted ||
	    !(S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode)))
		return NULL;
	return error_hint(error_new("will not write %s: %s%s is a %s of another user (%u)",
				    walk->path, at->whole, at->name,
				    S_ISLNK(status->st_mode) ? "link" : "FIFO", status->st_uid),
			  "give -o a path that does not pass through it");
}

/* Puts what the link says before the rest of the path. Returns an errno value, or 0. */
static int follow(struct walk *walk, int link)
{
	char target[PATH_MAX] = "";

	if (++walk->links > MAX_LINKS)
		return ELOOP;
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return errno;
	walk->must_exist |= !*walk->rest;
	replace(&walk->rest, xasprintf("%s%s", target, walk->rest));
	if (*target == '/')
		start_at(walk, "/");
	return 0;
}

/* Holds the next name. Only the kernel can follow /proc's links to folders, pipes and devices. */
static int hold_next(struct walk *walk)
{
	struct safe_path *at = walk->at;
	const char *start = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(start, "/");

	replace(&at->name, length ? xstrndup(start, length) : xstrdup("."));
	replace(&walk->rest, xstrdup(start + length));
	at->is_descriptor = is_in_proc(at->folder) &&
			    !fstatat(at->folder, at->name, &at->status, 0) &&
			    !S_ISREG(at->status.st_mode);
	return openat(at->folder, at->name,
		      O_PATH | O_CLOEXEC | (at->is_descriptor ? 0 : O_NOFOLLOW));
}

static struct error *walk_path(struct walk *walk)
{
	struct safe_path *at = walk->at;

	for (;;) {
		_cleanup_close_ int held = hold_next(walk);

		at->exists = held >= 0 && !fstat(held, &at->status);
		if (!at->exists)
			return errno == ENOENT && !*walk->rest && !walk->must_exist
				       ? NULL
				       : error_from_errno("cannot write %s", walk->path);
		if (!at->is_descriptor)
			TRY(check_owner(walk));
		if (S_ISLNK(at->status.st_mode)) {
			int code = follow(walk, held);

			if (code)
				return error_from_code(code, "cannot write %s", walk->path);
			continue;
		}
		if (!*walk->rest)
			return NULL;
		close(at->folder);
		at->folder = take_fd(&held);
		replace(&at->whole, xasprintf("%s%s/", at->whole, at->name));
	}
}

struct error *safe_path_resolve(struct safe_path *out, const char *path, uid_t trusted)
{
	struct walk walk = { out, path, xstrdup(path), .trusted = trusted };

	out->folder = -1;
	start_at(&walk, *path == '/' ? "/" : ".");

	struct error *error = walk_path(&walk);

	replace(&out->whole, xasprintf("%s%s", out->whole, out->name));
	free(walk.rest);
	return error;
}

void safe_path_deinit(struct safe_path *path)
{
	if (path->name)
		closep(&path->folder);
	free(path->name);
	free(path->whole);
	*path = (struct safe_path){};
}
