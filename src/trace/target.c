#include "trace/target.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/units.h"
#include "host/cgroup.h"
#include "host/proc.h"

static struct error *add_ids(struct target *target, const char *flag, const char *list)
{
	_cleanup_free_ char *copy = xstrdup(list);

	if (!list[strspn(list, LIST_SEPARATORS)])
		return error_hint(error_usage("%s: the list of ids is empty", flag),
				  "if a command such as `pgrep` gave it, that found no process");
	for (char *rest = copy, *word; (word = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		uint64_t id;
		struct error *error = parse_number(flag, word, 1, INT32_MAX, &id);

		if (error)
			return error_hint(error,
					  "give ids as `ps` shows them, with commas between");
		if (target->ids.count == TARGET_MAX_IDS)
			return error_hint(error_usage("%s: more than %d ids", flag, TARGET_MAX_IDS),
					  "use --cgroup or --comm instead");
		vec_push(&target->ids, (pid_t)id);
	}
	return NULL;
}

struct error *target_add(struct target *target, enum target_mode mode, const char *flag,
			 const char *value)
{
	bool by_id = mode == TARGET_PIDS || mode == TARGET_TIDS;

	if (target->mode && (target->mode != mode || !by_id || target->containers.list))
		return error_hint(error_usage("%s gives a second target", flag), "give only one");
	target->mode = mode;
	if (by_id)
		return add_ids(target, flag, value);
	if (value && !*value)
		return error_usage("%s needs a name that is not empty", flag);
	target->name = value;
	return NULL;
}

static struct error *check_id(enum target_mode mode, pid_t id)
{
	const char *what = mode == TARGET_TIDS ? "thread" : "process";
	struct proc_status status;
	bool found = proc_read_status(id, &status);

	if (!found && errno != ENOENT && errno != ESRCH)
		return error_from_errno("cannot look at %s %d", what, id);
	if (!found)
		return error_hint(error_new("no such %s: %d", what, id),
				  "find its id with `ps -e%s`", mode == TARGET_TIDS ? "L" : "");
	if (mode != TARGET_TIDS && status.pid != id)
		return error_hint(
			error_new("%d is a thread of process %d, not a process", id, status.pid),
			"use -p %d for the process, or -t %d for that thread alone", status.pid,
			id);
	return NULL;
}

/* Every pid that we read from /proc or look up there must mean what it means to the kernel side. */
static struct error *check_proc(struct target_filter *filter)
{
	struct proc_status status;
	struct stat namespace;

	proc_read_status(PROC_SELF, &status);
	if (stat("/proc/self/ns/pid", &namespace) || status.in_inner_namespace)
		return error_hint(error_new("/proc does not show this PID namespace"),
				  "mount it anew, as `unshare --mount-proc` does");
	filter->pid_namespace = namespace.st_ino;
	return NULL;
}

struct error *target_make_filter(const struct target *target, struct target_filter *filter)
{
	bool by_pid = target->mode == TARGET_PIDS || target->mode == TARGET_COMMAND;

	*filter = (struct target_filter){
		.mode = target->mode,
		.with_descendants = by_pid && !target->no_children,
		.own_pid = getpid(),
		.chosen_ns = clock_ns(CLOCK_MONOTONIC),
	};
	TRY(check_proc(filter));
	vec_for_each(id, &target->ids)
		TRY(check_id(target->mode, *id));
	/* The kernel cuts every name to this length, so a longer one matches by its start. */
	if (target->mode == TARGET_COMM)
		snprintf(filter->comm, sizeof(filter->comm), "%s", target->name);
	if (target->containers.list) {
		filter->cgroup_hierarchy = target->containers.hierarchy;
	} else if (target->mode == TARGET_CGROUP) {
		struct cgroup_ref cgroup;

		TRY(cgroup_find(target->name, &cgroup));
		filter->cgroup_id = cgroup.id;
		filter->cgroup_hierarchy = cgroup.hierarchy;
	}
	return NULL;
}

static void drop_other_cgroups(const struct target *target, const struct bpf_map *map)
{
	_cleanup_vec_ VEC(struct cgroup_name) held = {};
	struct cgroup_name name;

	while (!bpf_map__get_next_key(map, held.count ? &held.items[held.count - 1] : NULL, &name,
				      sizeof(name)))
		vec_push(&held, name);
	vec_for_each(old, &held) {
		bool wanted = false;

		vec_for_each(cgroup, &target->containers.cgroups)
			wanted |= !strcmp(cgroup->text, old->text);
		if (!wanted)
			bpf_map__delete_elem(map, old, sizeof(*old), 0);
	}
}

struct error *target_fill_maps(const struct target *target, const struct bpf_object *programs)
{
	const struct bpf_map *ids = bpf_object__find_map_by_name(programs, "target_ids");
	const struct bpf_map *cgroups = bpf_object__find_map_by_name(programs, "target_cgroups");
	const uint8_t listed = 1;

	vec_for_each(id, &target->ids)
		if (bpf_map__update_elem(ids, id, sizeof(*id), &listed, sizeof(listed), BPF_ANY))
			return error_from_errno("cannot give id %d to the BPF programs", *id);
	drop_other_cgroups(target, cgroups);
	vec_for_each(name, &target->containers.cgroups)
		if (bpf_map__update_elem(cgroups, name, sizeof(*name), &listed, sizeof(listed),
					 BPF_ANY))
			return error_from_errno("cannot give a container to the BPF programs");
	return NULL;
}

char *target_describe(const struct target *target)
{
	static const char *const words[] = {
		[TARGET_PIDS] = "pid",
		[TARGET_TIDS] = "tid",
		[TARGET_COMM] = "processes named",
		[TARGET_CGROUP] = "cgroup",
		[TARGET_COMMAND] = "command",
	};

	if (target->containers.list)
		return xasprintf("container%s %s", strchr(target->containers.list, ',') ? "s" : "",
				 target->containers.list);
	if (!words[target->mode])
		return xstrdup("all processes");
	if (target->name)
		return xasprintf("%s %s", words[target->mode], target->name);

	char *text = xstrdup(words[target->mode]);

	vec_for_each(id, &target->ids) {
		_cleanup_free_ char *before = text;

		text = xasprintf("%s%c%d", before, id == target->ids.items ? ' ' : ',', *id);
	}
	return text;
}

void target_deinit(struct target *target)
{
	vec_deinit(&target->ids);
	free(take_ptr(&target->containers.list));
	vec_deinit(&target->containers.cgroups);
	vec_deinit(&target->containers.first_pids);
}
