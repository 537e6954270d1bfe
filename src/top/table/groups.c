/* Which processes share a row, and what it is called. */
#include "top/table/groups.h"

enum {
	MAX_ANCESTORS = 16
};

struct member {
	uint32_t service; /* 0 if the process is no target */
	uint32_t address; /* the least of those that it listens on, or 0 */
	uint32_t row;     /* 1 + the index */
};

struct grouper {
	struct top_table *table;
	const struct capture *capture;
	struct member *members; /* by process id */
	uint32_t *owners;       /* by listening socket: a process id */
	struct map by_pid;
	struct map servers_by_parent; /* (service, parent's pid): an address */
	struct intern keys;
	bool one_place; /* all are in the same container or unit, which then tells nothing */
};

static void grouper_deinit(struct grouper *grouper)
{
	free(grouper->members);
	free(grouper->owners);
	map_deinit(&grouper->by_pid);
	map_deinit(&grouper->servers_by_parent);
	intern_deinit(&grouper->keys);
}

/* Its pod, container or unit; or "". */
static const char *place_of(struct arena *text, const struct service *service)
{
	const char *const *labels = service->labels;
	const char *ending = strrchr(labels[LABEL_UNIT], '.');

	if (*labels[LABEL_POD] || *labels[LABEL_CONTAINER])
		return *labels[LABEL_POD] ? labels[LABEL_POD] : labels[LABEL_CONTAINER];
	return ending ? arena_copy(text, labels[LABEL_UNIT], ending - labels[LABEL_UNIT]) : "";
}

static void find_members(struct grouper *grouper)
{
	const struct services *services = &grouper->table->interval->services;
	struct arena *text = &grouper->table->text;

	for (uint32_t id = 1; id < grouper->capture->threads.count; id++) {
		const struct capture_thread *thread = &grouper->capture->threads.items[id];

		if (!services->by_thread[id])
			continue;
		grouper->members[thread->process].service = services->by_thread[id];
		map_insert(&grouper->by_pid, capture_thread_process(grouper->capture, id)->pid)
			->value = thread->process;
	}
	grouper->one_place = true;
	for (size_t id = 2; id < services->all.count && grouper->one_place; id++)
		grouper->one_place = !strcmp(place_of(text, &services->all.items[id]),
					     place_of(text, &services->all.items[1]));
}

/* A process of the service that the agent counts the socket to. */
static uint32_t owner_of(const struct grouper *grouper, const struct listener *listener)
{
	const struct interval *interval = grouper->table->interval;
	struct id_list requests = buckets_get(&interval->traffic->requests, 1 + listener->id);
	uint32_t owner = grouper->capture->services.items[listener->id].process;

	for (size_t i = 0;
	     i < requests.count && grouper->members[owner].service != listener->service; i++)
		owner = grouper->capture->threads
				.items[interval->traffic->model->requests.items[requests.ids[i]]
					       .thread]
				.process;
	return owner;
}

/* A port says more than a path. */
static bool address_precedes(const struct capture *capture, uint32_t id, uint32_t other)
{
	const struct capture_service *a = &capture->services.items[id];
	const struct capture_service *b = &capture->services.items[other];

	return !other || (COMPARE(a->type, b->type) ?: strcmp(a->listen, b->listen)) < 0;
}

static void find_servers(struct grouper *grouper)
{
	const struct capture *capture = grouper->capture;

	for (uint32_t id = 1; id < capture->services.count; id++)
		grouper->owners[id] = capture->services.items[id].process;
	vec_for_each(listener, &grouper->table->interval->listeners)
		grouper->owners[listener->id] = owner_of(grouper, listener);
	for (uint32_t id = 1; id < capture->services.count; id++) {
		struct member *owner = &grouper->members[grouper->owners[id]];
		uint32_t parent_pid = capture->processes.items[grouper->owners[id]].parent_pid;

		if (!owner->service || !address_precedes(capture, id, owner->address))
			continue;
		owner->address = id;
		map_insert(&grouper->servers_by_parent, map_pair(owner->service, parent_pid))
			->value = id;
	}
}

/*
 * The address of the server that the process is part of, or 0. A server's workers share its
 * sockets, but only one of the family is known to hold them: a forebear, a child or a sibling.
 */
static uint32_t server_of(const struct grouper *grouper, uint32_t process)
{
	uint32_t service = grouper->members[process].service;

	for (int i = 0; i < MAX_ANCESTORS && grouper->members[process].service == service; i++) {
		const struct capture_process *row = &grouper->capture->processes.items[process];
		uint32_t address = grouper->members[process].address
					   ?: map_value(&grouper->servers_by_parent,
							map_pair(service, row->pid));

		if (address)
			return address;
		process = map_value(&grouper->by_pid, row->parent_pid);
	}
	return 0;
}

static const char *service_name(struct grouper *grouper, const struct service *service)
{
	const char *place = place_of(&grouper->table->text, service);
	const char *comm = service->labels[LABEL_COMM];

	if (!*place || grouper->one_place)
		return comm;
	return strstr(place, comm) ? place
				   : arena_printf(&grouper->table->text, "%s/%s", place, comm);
}

/* Gives the name of the process's row, and text that is equal for all of that row. */
static const char *identify(struct grouper *grouper, uint32_t id, const char **name)
{
	const struct capture_process *process = &grouper->capture->processes.items[id];
	const struct service *service =
		&grouper->table->interval->services.all.items[grouper->members[id].service];
	struct arena *text = &grouper->table->text;

	if (grouper->table->grouping == BY_PROCESS)
		return *name = arena_printf(text, "%u %s", process->pid, process->comm);
	if (grouper->table->grouping == BY_CONTAINER) {
		const char *place = place_of(text, service);

		*name = *place ? place : service->labels[LABEL_COMM];
		return arena_printf(text, "%d %s %s", !*place, service->labels[LABEL_NAMESPACE],
				    *name);
	}

	const struct capture_service *server =
		&grouper->capture->services.items[server_of(grouper, id)];

	*name = service_name(grouper, service);
	return arena_printf(text, "%s %u %s", service->key, server->net_namespace, server->listen);
}

static void add_process(struct grouper *grouper, uint32_t id)
{
	struct top_table *table = grouper->table;
	struct member *member = &grouper->members[id];
	const char *name, *key = identify(grouper, id, &name);
	uint32_t pid = grouper->capture->processes.items[id].pid;

	member->row = intern_text(&grouper->keys, key);
	if (member->row > table->rows.count)
		vec_push(&table->rows,
			 { .key = hash_bytes(key, strlen(key)),
			   .name = name,
			   .service = &table->interval->services.all.items[member->service],
			   .pid = pid });

	struct row *row = &table->rows.items[member->row - 1];

	row->process_count++;
	row->pid = pid < row->pid ? pid : row->pid;
	if (member->address && address_precedes(grouper->capture, member->address, row->address))
		row->address = member->address;
}

void table_group(struct top_table *table)
{
	const struct capture *capture = table_capture(table);
	_cleanup_(grouper_deinit) struct grouper grouper = {
		.table = table,
		.capture = capture,
		.members = xcalloc(capture->processes.count, sizeof(struct member)),
		.owners = xcalloc(capture->services.count, sizeof(uint32_t)),
	};

	find_members(&grouper);
	find_servers(&grouper);
	for (uint32_t id = 1; id < capture->processes.count; id++)
		if (grouper.members[id].service)
			add_process(&grouper, id);
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		uint32_t row = grouper.members[capture->threads.items[id].process].row;

		if (table->interval->services.by_thread[id])
			vec_push(&table->rows.items[row - 1].threads, id);
	}
	vec_for_each(listener, &table->interval->listeners) {
		uint32_t row = grouper.members[grouper.owners[listener->id]].row;

		if (row)
			vec_push(&table->rows.items[row - 1].listeners, listener->id);
	}
}
