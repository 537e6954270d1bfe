/*
 * Opens files whose names a traced program chose. A file is first held by an O_PATH descriptor,
 * which wakes no device and waits for no FIFO, and is opened for reading only if it is regular.
 * The functions return a descriptor, or -1 and errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "symbols/resolve.h"
#include "trace/map_feed.h"

/* The ways to a process's files. Its parent usually shares its root, and outlives it. */
struct file_owner {
	pid_t pid, tid, parent;
};

/* Holds the root directory of a thread, or ours for 0. */
int file_hold_root(pid_t tid);
/* Whether the thread sees other files than we do: it is in a container, or a chroot. */
bool file_has_other_root(pid_t tid);
/* Holds a regular file. Links resolve as if `root` were "/". */
int file_hold_in_root(int root, const char *path, enum file_links links, struct stat *status);
/* Holds the very file behind a mapping. `mapped_ns` is when it was mapped, or 0 if unknown. */
int file_hold_mapped(const struct file_owner *owner, const struct map_region *region,
		     uint64_t mapped_ns, struct stat *status);
/* Opens a held file for reading. */
int file_open_held(int held);
/* Both steps at once. */
int file_open_in_root(int root, const char *path, enum file_links links);
/* A file in memory with these contents. */
int file_from_bytes(const void *bytes, size_t size);

/* Reads the start of /proc/TID/NAME, adds a NUL, and returns the length: 0 if it cannot. */
size_t file_read_proc(pid_t tid, const char *name, char *out, size_t size);
/* When the contents last changed, on CLOCK_REALTIME. */
uint64_t file_modified_ns(const struct stat *status);
