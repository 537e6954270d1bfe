#include "host/cgroup.h"

#include <dirent.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text_file.h"
#include "base/units.h"

DEFINE_CLEANUP(FILE *, endmntent)
DEFINE_CLEANUP(DIR *, closedir)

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

struct error *cgroup_directory_of(const char *path, char **out)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct cgroup_ref wanted, found;

	TRY(cgroup_find(path, &wanted));
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (strncmp(mount->mnt_type, "cgroup", strlen("cgroup")) != 0 &&
		    strcmp(mount->mnt_dir, "/sys/fs/cgroup") != 0)
			continue;

		_cleanup_free_ char *directory = xasprintf("%s/%s", mount->mnt_dir, path);
		_cleanup_error_ struct error *error = cgroup_find(directory, &found);

		if (!error && found.id == wanted.id && found.hierarchy == wanted.hierarchy) {
			*out = take_ptr(&directory);
			return NULL;
		}
	}
	*out = xstrdup(path);
	return NULL;
}

static void add_processes(const char *path, pid_list *pids)
{
	_cleanup_free_ char *members = text_file_read("%s/cgroup.procs", path);
	_cleanup_(closedirp) DIR *directory = opendir(path);

	for (char *rest = members, *line; (line = strsep(&rest, "\n"));)
		vec_push(pids, (pid_t)strtol(line, NULL, 10));
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		_cleanup_free_ char *below = xasprintf("%s/%s", path, entry->d_name);

		add_processes(below, pids);
	}
}

pid_list cgroup_list_processes(const char *directory)
{
	pid_list pids = {};

	add_processes(directory, &pids);
	return pids;
}

/* The process's lines for the unified hierarchy and for v1's cpu one. Free what this returns. */
static char *read_memberships(pid_t pid, struct membership *unified, struct membership *cpu)
{
	char *text = text_file_read("/proc/%d/cgroup", pid);
	struct membership line;

	*unified = *cpu = (struct membership){};
	for (char *rest = text; next_membership(&rest, &line);)
		for (const char *name; (name = strsep(&line.controllers, ","));)
			if (!*name || !strcmp(name, "cpu"))
				*(*name ? cpu : unified) = line;
	return text;
}

char *cgroup_cpu_path(pid_t pid, bool unified)
{
	struct membership v2, v1;
	_cleanup_free_ char *text = read_memberships(pid, &v2, &v1);
	const char *path = unified ? v2.path : v1.path;

	return path ? xstrdup(path) : NULL;
}

char *cgroup_of_process(pid_t pid, uint32_t *hierarchy)
{
	struct membership v2, v1;
	_cleanup_free_ char *text = read_memberships(pid, &v2, &v1);
	struct container_cgroup found;
	/* On a host with both, an older engine leaves its containers in its own unified cgroup. */
	bool v1_says_more =
		v1.path &&
		(!v2.path || !strcmp(v2.path, "/") ||
		 (cgroup_container(v1.path, &found) && !cgroup_container(v2.path, &found)));
	const struct membership *line = v1_says_more ? &v1 : &v2;

	if (hierarchy)
		*hierarchy = line->hierarchy;
	return line->path ? xstrdup(line->path) : NULL;
}

/* As in ID, libpod-ID and cri-containerd-ID.scope. */
static const char *find_container_id(const char *name)
{
	for (const char *at = name; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			return at;
		at += digits ?: 1;
	}
	return NULL;
}

bool cgroup_container(const char *path, struct container_cgroup *out)
{
	static const char lxc[] = "lxc.payload.";
	_cleanup_free_ char *copy = xstrdup(path);

	/* The innermost one counts. */
	for (char *slash; (slash = strrchr(copy, '/')); *slash = '\0') {
		const char *name = slash + 1;
		bool is_lxc = !strncmp(name, lxc, strlen(lxc));
		const char *id = is_lxc ? name + strlen(lxc) : find_container_id(name);

		/* A monitor's cgroup has its container's id, or lies in one with its pod's. */
		if (!strcmp(name, "conmon") || strstr(name, "-conmon-"))
			return false;
		if (!id || !*id)
			continue;
		out->id_is_name = is_lxc;
		snprintf(out->id, sizeof(out->id), "%s", id);
		snprintf(out->name, sizeof(out->name), "%s", name);
		return true;
	}
	return false;
}

const char *cgroup_cpu_mount(struct arena *arena, bool *unified)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *found = NULL;

	*unified = true;
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "cpu")) {
			*unified = false;
			return arena_strdup(arena, mount->mnt_dir);
		}
		if (!strcmp(mount->mnt_type, "cgroup2") && !found)
			found = arena_strdup(arena, mount->mnt_dir);
	}
	return found;
}

double cgroup_read_quota(const char *directory, bool unified)
{
	_cleanup_free_ char *quota =
		text_file_read("%s/%s", directory, unified ? "cpu.max" : "cpu.cfs_quota_us");
	_cleanup_free_ char *period =
		unified ? NULL : text_file_read("%s/cpu.cfs_period_us", directory);
	char *rest;

	if (!quota)
		return 0;

	double quota_us = strtod(quota, &rest), period_us = strtod(period ?: rest, NULL);

	return quota_us > 0 && period_us > 0 ? quota_us / period_us : 0;
}

struct cgroup_throttling cgroup_read_throttling(const char *directory)
{
	_cleanup_free_ char *text = text_file_read("%s/cpu.stat", directory);
	struct cgroup_throttling reading = {};

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *key = strsep(&line, " ");
		uint64_t value = strtoull(line ?: "", NULL, 10);

		if (!strcmp(key, "nr_periods"))
			reading.periods = value;
		else if (!strcmp(key, "nr_throttled"))
			reading.throttled_periods = value;
		else if (!strcmp(key, "throttled_time"))
			reading.throttled_ns = value;
		else if (!strcmp(key, "throttled_usec"))
			reading.throttled_ns = value * NS_PER_US;
	}
	return reading;
}
