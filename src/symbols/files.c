#include "symbols/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/units.h"

enum {
	PROC_PATH_MAX = 96
};

int file_hold_root(pid_t tid)
{
	char path[PROC_PATH_MAX] = "/";

	if (tid)
		snprintf(path, sizeof(path), "/proc/%d/root", tid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool differs_from_ours(pid_t tid, const char *link)
{
	char their_path[PROC_PATH_MAX], our_path[PROC_PATH_MAX];
	struct stat theirs, ours;

	snprintf(their_path, sizeof(their_path), "/proc/%d/%s", tid, link);
	snprintf(our_path, sizeof(our_path), "/proc/self/%s", link);
	return !stat(their_path, &theirs) && !stat(our_path, &ours) &&
	       (theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev);
}

bool file_has_other_root(pid_t tid)
{
	return differs_from_ours(tid, "ns/mnt") || differs_from_ours(tid, "root");
}

/* Such files look regular, but opening or reading one may act on the kernel or a device. */
static bool is_kernel_interface(int held)
{
	static const uint32_t systems[] = { PROC_SUPER_MAGIC,    SYSFS_MAGIC,
					    DEBUGFS_MAGIC,       TRACEFS_MAGIC,
					    SECURITYFS_MAGIC,    CGROUP_SUPER_MAGIC,
					    CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC,
					    BPF_FS_MAGIC };
	struct statfs system = {};

	fstatfs(held, &system);
	for (size_t i = 0; i < ARRAY_SIZE(systems); i++)
		if ((uint32_t)system.f_type == systems[i])
			return true;
	return false;
}

static int keep_if_regular(int held, struct stat *status)
{
	if (held < 0 ||
	    (!fstat(held, status) && S_ISREG(status->st_mode) && !is_kernel_interface(held)))
		return held;
	close(held);
	errno = EINVAL;
	return -1;
}

int file_hold_in_root(int root, const char *path, enum file_links links, struct stat *status)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (links == LINKS_IN_FOLDERS ? O_NOFOLLOW : 0),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS |
			   (links == LINKS_NONE ? RESOLVE_NO_SYMLINKS : 0),
	};
	int held = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* Seccomp cannot see the flags of this call, so some filters refuse it outright. */
	if (held < 0 && (errno == ENOSYS || errno == EPERM))
		held = resolve_in_root(root, path, links);
	return keep_if_regular(held, status);
}

int file_open_held(int held)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	/* Without O_NONBLOCK, the holder of a lease could stall us. */
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int file_open_in_root(int root, const char *path, enum file_links links)
{
	struct stat status;
	_cleanup_close_ int held = file_hold_in_root(root, path, links, &status);

	return held < 0 ? -1 : file_open_held(held);
}

uint64_t file_modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
}

static bool has_inode(int held, const struct stat *status, const struct map_region *region)
{
	struct statfs system;

	if (status->st_ino == region->inode && status->st_dev == region->device)
		return true;
	/* These two show other device numbers in mappings, and overlayfs may add high bits. */
	if (fstatfs(held, &system))
		return false;
	if (system.f_type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)region->inode;
	return system.f_type == BTRFS_SUPER_MAGIC && status->st_ino == region->inode;
}

/* Once nothing maps a file, it may be written over, or its inode number given to a new one. */
static bool is_newer_than_mapping(int held, const struct stat *status,
				  const struct map_region *region, uint64_t mapped_ns)
{
	if (!mapped_ns)
		return false;

	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	uint64_t then_ns = now_ns - (clock_ns(CLOCK_MONOTONIC) - mapped_ns);
	uint64_t modified_ns = file_modified_ns(status);

	if (modified_ns > then_ns + NS_PER_MS && modified_ns <= now_ns)
		return true;
	if (!region->generation || (uint64_t)status->st_ctim.tv_sec + 1 < then_ns / NS_PER_S)
		return false;

	_cleanup_close_ int fd = file_open_held(held);
	long generation = 0;

	return !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	       (uint32_t)generation != region->generation;
}

static int hold_by_proc_link(const char *link, const struct map_region *region, struct stat *status)
{
	_cleanup_close_ int held = keep_if_regular(open(link, O_PATH | O_CLOEXEC), status);

	return held >= 0 && has_inode(held, status, region) ? take_fd(&held) : -1;
}

static int hold_by_path(pid_t root_of, const struct map_region *region, uint64_t mapped_ns,
			struct stat *status)
{
	_cleanup_close_ int root = file_hold_root(root_of);
	_cleanup_close_ int held =
		root < 0 ? -1 : file_hold_in_root(root, region->path, LINKS_ALL, status);

	if (held < 0 || !has_inode(held, status, region) ||
	    is_newer_than_mapping(held, status, region, mapped_ns))
		return -1;
	return take_fd(&held);
}

int file_hold_mapped(const struct file_owner *owner, const struct map_region *region,
		     uint64_t mapped_ns, struct stat *status)
{
	char link[PROC_PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%lx-%lx", owner->tid, region->start,
		 region->end);
	errno = 0;

	int held = hold_by_proc_link(link, region, status);
	bool refused = errno == EPERM || errno == EACCES;

	if (held < 0)
		held = hold_by_path(owner->tid, region, mapped_ns, status);
	if (held < 0) {
		/* Unlike map_files, this reaches a deleted program without CAP_SYS_ADMIN. */
		snprintf(link, sizeof(link), "/proc/%d/exe", owner->tid);
		held = hold_by_proc_link(link, region, status);
	}
	if (held < 0 && owner->parent)
		held = hold_by_path(owner->parent, region, mapped_ns, status);
	if (held < 0)
		held = hold_by_path(0, region, mapped_ns, status);
	if (held < 0)
		errno = refused ? EACCES : ENOENT;
	return held;
}

int file_from_bytes(const void *bytes, size_t size)
{
	_cleanup_close_ int fd = memfd_create("wallprof", MFD_CLOEXEC);

	return fd >= 0 && write(fd, bytes, size) == (ssize_t)size ? take_fd(&fd) : -1;
}

size_t file_read_proc(pid_t tid, const char *name, char *out, size_t size)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);

	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, out, size - 1);
	size_t length = got > 0 ? got : 0;

	out[length] = '\0';
	return length;
}
