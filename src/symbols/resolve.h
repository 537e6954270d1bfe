/* Resolves a path inside a root without openat2(), which systemd's RestrictSUIDSGID refuses. */
#pragma once

#include "symbols/files.h"

/* An O_PATH descriptor, or -1 and errno. Links resolve as if `root` were "/"; none of /proc do. */
int resolve_in_root(int root, const char *path, enum file_links links);
