#include "container/select.h"

#include "base/units.h"
#include "container/lookup.h"

enum {
	MAX_CANDIDATES = 20
};

#define WATCH_PERIOD_NS (2 * NS_PER_S)

struct running {
	const struct container *container;
	pid_list pids;
	bool has_cgroup, chosen;
	struct cgroup_name cgroup;
	uint32_t hierarchy;
};

struct listing {
	struct containers containers;
	VEC(struct running) all;
	struct map positions; /* by a container's address; plus 1 */
};

enum match {
	MATCH_NONE,
	MATCH_CONTAINER,
	MATCH_POD,
};

typedef enum match matcher(const struct container *container, const char *word);

static void list_process(struct listing *listing, pid_t pid)
{
	uint32_t hierarchy = 0;
	_cleanup_free_ char *cgroup = cgroup_of_process(pid, &hierarchy);
	struct container_cgroup found;
	struct proc_status status;

	if (!cgroup || !proc_read_status(pid, &status) || status.is_zombie)
		return;

	const struct container *container =
		containers_meet(&listing->containers, pid, cgroup, status.in_inner_namespace);

	if (!container)
		return;

	struct map_entry *position = map_insert(&listing->positions, (uintptr_t)container);

	if (!position->value) {
		struct running *running = vec_add(&listing->all);

		position->value = listing->all.count;
		running->container = container;
		running->hierarchy = hierarchy;
		running->has_cgroup = cgroup_container(cgroup, &found);
		if (running->has_cgroup)
			snprintf(running->cgroup.text, sizeof(running->cgroup.text), "%s",
				 found.name);
	}
	vec_push(&listing->all.items[position->value - 1].pids, pid);
}

static void listing_init(struct listing *listing)
{
	_cleanup_vec_ pid_list pids = proc_list_processes();

	vec_for_each(pid, &pids)
		list_process(listing, *pid);
}

static void listing_deinit(struct listing *listing)
{
	vec_for_each(running, &listing->all)
		vec_deinit(&running->pids);
	vec_deinit(&listing->all);
	map_deinit(&listing->positions);
	containers_deinit(&listing->containers);
}

/* Whether `word` is the last parts of `path`. */
static bool ends_path(const char *path, const char *word)
{
	size_t all = strlen(path), own = strlen(word);

	return own <= all && !strcmp(path + all - own, word) &&
	       (own == all || path[all - own - 1] == '/');
}

static enum match match_name(const struct container *container, const char *word)
{
	_cleanup_free_ char *pod = xasprintf("%s/%s", container->namespace, container->pod);
	_cleanup_free_ char *name = container_full_name(container);

	if (*container->pod && ends_path(pod, word))
		return MATCH_POD;
	return container->named && ends_path(name, word) ? MATCH_CONTAINER : MATCH_NONE;
}

static bool starts_id(const char *id, const char *word)
{
	return strlen(id) == CONTAINER_ID_LENGTH && !strncmp(id, word, strlen(word));
}

static enum match match_id(const struct container *container, const char *word)
{
	if (starts_id(container->pod_id, word))
		return MATCH_POD;
	return starts_id(container->id, word) ? MATCH_CONTAINER : MATCH_NONE;
}

static enum match match_part(const struct container *container, const char *word)
{
	_cleanup_free_ char *name = container_full_name(container);

	return strcasestr(name, word) ? MATCH_CONTAINER : MATCH_NONE;
}

static size_t count_matches(const struct listing *listing, matcher *match, const char *word)
{
	size_t count = 0;

	vec_for_each(running, &listing->all)
		count += match(running->container, word) != MATCH_NONE;
	return count;
}

static char *candidates(const struct listing *listing, matcher *match, const char *word)
{
	char *text = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&text, &size);

	vec_for_each(running, &listing->all) {
		const struct container *container = running->container;
		_cleanup_free_ char *name = container_full_name(container);

		if (!match(container, word) || ++count > MAX_CANDIDATES)
			continue;
		fprintf(out, "%s%s", count > 1 ? ", " : "", name);
		if (strcmp(name, container->id) != 0 && container->named)
			fprintf(out, " (%.*s)", CONTAINER_SHORT_ID, container->id);
	}
	if (count > MAX_CANDIDATES)
		fprintf(out, " and %zu more", count - MAX_CANDIDATES);
	fclose(out);
	return text;
}

static struct error *unknown(const struct listing *listing, const char *word)
{
	struct error *error = error_new("no running container or pod is called %s", word);
	bool has_similar = count_matches(listing, match_part, word), all_named = true;
	_cleanup_free_ char *names = candidates(listing, match_part, has_similar ? word : "");

	if (!listing->all.count)
		return error_hint(error, "none is to be seen from here: start it, and run wallprof "
					 "on its host or in the host's PID namespace");
	vec_for_each(running, &listing->all)
		all_named &= running->container->named;
	return error_hint(error, "%s: %s%s", has_similar ? "similar ones" : "there are", names,
			  all_named || !geteuid() ? "" : "; names may need sudo");
}

/* Whether the matches are all of one pod that the word names. */
static bool is_one_pod(const struct listing *listing, matcher *match, const char *word)
{
	const char *pod_id = NULL;

	vec_for_each(running, &listing->all) {
		enum match how = match(running->container, word);

		if (how == MATCH_NONE)
			continue;
		if (how != MATCH_POD || (pod_id && strcmp(pod_id, running->container->pod_id) != 0))
			return false;
		pod_id = running->container->pod_id;
	}
	return true;
}

/* As in the engines, a name goes before the start of an id. */
static struct error *choose(struct listing *listing, const char *word)
{
	matcher *match = count_matches(listing, match_name, word) ? match_name : match_id;
	size_t count = count_matches(listing, match, word);

	if (!count)
		return unknown(listing, word);
	if (count > 1 && !is_one_pod(listing, match, word)) {
		_cleanup_free_ char *names = candidates(listing, match, word);

		return error_hint(error_new("%s fits %zu containers", word, count),
				  "give the full names or the ids of those you want: %s", names);
	}
	vec_for_each(running, &listing->all)
		running->chosen |= match(running->container, word) != MATCH_NONE;
	return NULL;
}

/* Chooses all that it can, and returns the first error. */
static struct error *choose_all(struct listing *listing, const char *list)
{
	_cleanup_free_ char *copy = xstrdup(list);
	struct error *first = NULL;

	listing_init(listing);
	for (char *rest = copy, *word; (word = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		struct error *error = choose(listing, word);

		if (first)
			error_destroy(error);
		else
			first = error;
	}
	return first;
}

/* Those whose parent is outside the container: its first process, and that of each `exec`. */
static void add_first_processes(pid_list *ids, const pid_list *members)
{
	struct proc_status status;

	vec_for_each(pid, members) {
		bool is_first = proc_read_status(*pid, &status);

		vec_for_each(other, members)
			is_first &= *other != status.parent;
		if (is_first)
			vec_push(ids, *pid);
	}
}

static void set_target(struct target *target, const struct listing *listing)
{
	struct target_containers *containers = &target->containers;
	bool by_cgroup = true;

	target->ids.count = containers->cgroups.count = containers->first_pids.count = 0;
	vec_for_each(running, &listing->all) {
		if (!running->chosen)
			continue;
		by_cgroup &= running->has_cgroup && (!containers->cgroups.count ||
						     containers->hierarchy == running->hierarchy);
		containers->hierarchy = running->hierarchy;
		vec_push(&containers->cgroups, running->cgroup);
		add_first_processes(&containers->first_pids, &running->pids);
	}
	target->mode = by_cgroup ? TARGET_CGROUP : TARGET_PIDS;
	if (by_cgroup)
		return;
	containers->cgroups.count = 0;
	target->no_children = false;
	vec_for_each(pid, &containers->first_pids)
		vec_push(&target->ids, *pid);
}

struct error *containers_select(struct target *target, const char *flag, const char *list)
{
	_cleanup_(listing_deinit) struct listing listing = {};
	_cleanup_free_ char *words = xstrdup(list);

	if (target->mode && !target->containers.list)
		return error_hint(error_usage("%s gives a second target", flag), "give only one");
	if (!list[strspn(list, LIST_SEPARATORS)])
		return error_usage("%s needs a name that is not empty", flag);
	for (char *rest = words, *word; (word = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		_cleanup_free_ char *before = target->containers.list;

		target->containers.list =
			xasprintf("%s%s%s", before ?: "", before ? "," : "", word);
	}
	TRY(choose_all(&listing, target->containers.list));
	set_target(target, &listing);
	if (target->containers.cgroups.count > TARGET_MAX_CGROUPS ||
	    target->ids.count > TARGET_MAX_IDS)
		return error_hint(error_usage("%s: too many containers", flag),
				  "use --cgroup or -a instead");
	return NULL;
}

pid_list containers_list_processes(const struct target *target)
{
	_cleanup_(listing_deinit) struct listing listing = {};
	pid_list pids = {};

	error_destroy(choose_all(&listing, target->containers.list));
	vec_for_each(running, &listing.all)
		for (size_t i = 0; running->chosen && i < running->pids.count; i++)
			vec_push(&pids, running->pids.items[i]);
	return pids;
}

static bool all_run(const pid_list *pids)
{
	struct proc_status status;

	vec_for_each(pid, pids)
		if (!proc_read_status(*pid, &status) || status.is_zombie)
			return false;
	return true;
}

const struct target *container_watch_poll(struct container_watch *watch, const struct target *given,
					  uint64_t now_ns)
{
	const struct target *known = watch->current.mode ? &watch->current : given;

	if (!given->containers.cgroups.count || now_ns - watch->looked_ns < WATCH_PERIOD_NS)
		return NULL;
	watch->looked_ns = now_ns;
	if (!watch->incomplete && all_run(&known->containers.first_pids))
		return NULL;

	_cleanup_(listing_deinit) struct listing listing = {};
	_cleanup_error_ struct error *missing = choose_all(&listing, given->containers.list);

	/* The programs were loaded for cgroups of one hierarchy. */
	vec_for_each(running, &listing.all)
		running->chosen &=
			running->has_cgroup && running->hierarchy == given->containers.hierarchy;
	set_target(&watch->current, &listing);
	/* A pod that has lost a container still has its name, and is likely to get another. */
	watch->incomplete = missing || watch->current.containers.cgroups.count <
					       given->containers.cgroups.count;
	return &watch->current;
}

void container_watch_deinit(struct container_watch *watch)
{
	target_deinit(&watch->current);
}
