#include "host/cgroup.h"

#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file/text_file.h"

enum {
	CONTAINER_ID_LENGTH = 64,
	SHORT_ID_LENGTH = 12
};

DEFINE_CLEANUP(FILE *, endmntent)

/* A line of /proc/PID/cgroup. */
struct membership {
	uint32_t hierarchy;
	char *controllers; /* with commas; empty for v2 */
	char *path;
};

/* Splits the next line of *text in place. */
static bool next_membership(char **text, struct membership *out)
{
	char *line = strsep(text, "\n");

	if (!line)
		return false;
	out->hierarchy = strtoul(strsep(&line, ":"), NULL, 10);
	out->controllers = strsep(&line, ":");
	out->path = line;
	return line;
}

/* A v1 hierarchy is known by its controllers, which are among its mount's options. */
static bool find_hierarchy(dev_t device, uint32_t *hierarchy)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	_cleanup_free_ char *text = text_file_read("/proc/self/cgroup");
	const struct mntent *mount = NULL;
	struct membership line;
	struct stat status;

	while (mounts && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup") && !stat(mount->mnt_dir, &status) &&
		    status.st_dev == device)
			break;
	for (char *rest = text; mount && next_membership(&rest, &line);) {
		*hierarchy = line.hierarchy;
		if (line.hierarchy && hasmntopt(mount, strsep(&line.controllers, ",")))
			return true;
	}
	return false;
}

static bool open_directory(const char *path, struct cgroup_ref *out)
{
	struct statfs filesystem;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode) || statfs(path, &filesystem))
		return false;
	*out = (struct cgroup_ref){ .id = status.st_ino };
	return filesystem.f_type == CGROUP2_SUPER_MAGIC ||
	       (filesystem.f_type == CGROUP_SUPER_MAGIC &&
		find_hierarchy(status.st_dev, &out->hierarchy));
}

struct error *cgroup_find(const char *path, struct cgroup_ref *out)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					     "/sys/fs/cgroup/cpu/" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		_cleanup_free_ char *directory = xasprintf("%s%s", roots[i], path);

		if (open_directory(directory, out))
			return NULL;
	}
	return error_hint(
		error_new("no such cgroup: %s", path),
		"give a directory under /sys/fs/cgroup; /proc/PID/cgroup names a process's");
}

static bool has_cpu_controller(char *controllers)
{
	for (const char *name; (name = strsep(&controllers, ","));)
		if (strcmp(name, "cpu") == 0)
			return true;
	return false;
}

char *cgroup_of_process(pid_t pid)
{
	_cleanup_free_ char *text = text_file_read("/proc/%d/cgroup", pid);
	const char *unified = NULL, *cpu = NULL;
	struct membership line;

	for (char *rest = text; next_membership(&rest, &line);) {
		if (!line.hierarchy)
			unified = line.path;
		else if (has_cpu_controller(line.controllers))
			cpu = line.path;
	}

	const char *best = unified && (!cpu || strcmp(unified, "/") != 0) ? unified : cpu;

	return best ? xstrdup(best) : NULL;
}

char *cgroup_container(const char *path)
{
	static const char *const engines[][2] = {
		{ "containerd", "containerd" }, { "crio", "cri-o" },         { "libpod", "podman" },
		{ "docker", "docker" },         { "kubepods", "container" },
	};
	const char *id = NULL;

	/* The engines name a container's cgroup after its id; the innermost one counts. */
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			id = at;
		at += digits ?: 1;
	}
	for (size_t i = 0; id && i < ARRAY_SIZE(engines); i++)
		if (strstr(path, engines[i][0]))
			return xasprintf("%s %.*s", engines[i][1], SHORT_ID_LENGTH, id);

	const char *lxc = strstr(path, "/lxc.payload.");

	if (lxc) {
		lxc += strlen("/lxc.payload.");
		return xasprintf("lxc %.*s", (int)strcspn(lxc, "/"), lxc);
	}
	return id ? xasprintf("container %.*s", SHORT_ID_LENGTH, id) : NULL;
}
