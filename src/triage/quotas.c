#include "triage/quotas.h"

#include <mntent.h>

#include "base/file/text_file.h"
#include "base/intern.h"
#include "base/units.h"
#include "host/cgroup.h"

DEFINE_CLEANUP(FILE *, endmntent)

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

/* Where the hierarchy with the cpu controller is mounted, or NULL. */
static const char *find_cpu_mount(struct arena *arena, bool *unified)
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

/* Finds it in the text of /proc/PID/cgroup, which is changed. */
static char *cpu_cgroup_in(char *text, bool unified)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		for (const char *name; line && (name = strsep(&controllers, ","));)
			if (strcmp(name, unified ? "" : "cpu") == 0)
				return line;
	}
	return NULL;
}

/* 0 if there is none. */
static double read_quota(const char *directory, bool unified)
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

static struct quota_reading read_counters(const char *directory)
{
	_cleanup_free_ char *text = text_file_read("%s/cpu.stat", directory);
	struct quota_reading reading = {};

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

void quotas_begin(struct quotas *quotas, const struct snapshot *snapshot)
{
	_cleanup_(intern_deinit) struct intern seen = {};
	bool unified;
	const char *mount = find_cpu_mount(&quotas->arena, &unified);

	vec_for_each(process, &snapshot->processes.all) {
		_cleanup_free_ char *text = text_file_read("/proc/%d/cgroup", process->pid);
		char *name = mount ? cpu_cgroup_in(text, unified) : NULL;

		/* Up to the mount's top, which in a container is the container's own cgroup. */
		while (name && !intern_find(&seen, name, strlen(name))) {
			const char *directory = arena_printf(&quotas->arena, "%s%s", mount, name);
			double cpus = strcmp(name, "/") ? read_quota(directory, unified) : 0;
			char *last = strrchr(name, '/');

			intern_text(&seen, name);
			if (cpus)
				vec_push(&quotas->all,
					 { directory,
					   arena_strdup(&quotas->arena, *name ? name : "/"), cpus,
					   read_counters(directory) });
			if (last)
				*last = '\0';
		}
	}
}

void quotas_end(const struct quotas *quotas, struct figures *figures)
{
	vec_for_each(quota, &quotas->all) {
		struct quota_reading end = read_counters(quota->directory);
		double periods = (double)growth(quota->start.periods, end.periods);
		double throttled =
			(double)growth(quota->start.throttled_periods, end.throttled_periods);
		double throttled_ns = (double)growth(quota->start.throttled_ns, end.throttled_ns);

		if (periods && throttled)
			vec_push(&figures->cgroups,
				 { .path = arena_strdup(&figures->arena, quota->name),
				   .quota = quota->cpus,
				   .throttled = throttled_ns / (double)figures->window_ns,
				   .periods = throttled / periods });
	}
}

void quotas_deinit(struct quotas *quotas)
{
	vec_deinit(&quotas->all);
	arena_deinit(&quotas->arena);
}
