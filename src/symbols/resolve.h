/* Resolves a path inside a root without openat2(), which systemd's RestrictSUIDSGID refuses. */
#pragma once

/* Which symbolic links a path may pass through. */
enum file_links {
	LINKS_ALL,
	LINKS_IN_FOLDERS, /* but not in its last name */
	LINKS_NONE,
};

/* An O_PATH descriptor, or -1 and errno. Links resolve as if `root` were "/"; none of /proc do. */
int resolve_in_root(int root, const char *path, enum file_links links);
