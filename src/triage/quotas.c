#include "triage/quotas.h"

#include "base/intern.h"

void quotas_begin(struct quotas *quotas, const struct snapshot *snapshot)
{
	_cleanup_(intern_deinit) struct intern seen = {};
	bool unified;
	const char *mount = cgroup_cpu_mount(&quotas->arena, &unified);

	vec_for_each(process, &snapshot->processes.all) {
		_cleanup_free_ char *name = mount ? cgroup_cpu_path(process->pid, unified) : NULL;

		/* Up to the mount's top, which in a container is the container's own cgroup. */
		while (name && !intern_find(&seen, name, strlen(name))) {
			const char *directory = arena_printf(&quotas->arena, "%s%s", mount, name);
			double cpus = strcmp(name, "/") ? cgroup_read_quota(directory, unified) : 0;
			char *last = strrchr(name, '/');

			intern_text(&seen, name);
			if (cpus)
				vec_push(&quotas->all,
					 { directory,
					   arena_strdup(&quotas->arena, *name ? name : "/"), cpus,
					   cgroup_read_throttling(directory) });
			if (last)
				*last = '\0';
		}
	}
}

void quotas_end(const struct quotas *quotas, struct figures *figures)
{
	vec_for_each(quota, &quotas->all) {
		struct cgroup_throttling end = cgroup_read_throttling(quota->directory);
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
