#include "record/sockets/socket_names.h"

#include <sys/socket.h>

#include "base/text_file.h"
#include "record/resources.h"
#include "record/threads.h"

void socket_names_deinit(struct socket_names *names)
{
	map_deinit(&names->services);
	map_deinit(&names->peers);
	map_deinit(&names->routes);
	map_deinit(&names->exited_threads);
	map_deinit(&names->exited_processes);
}

void socket_names_keep_exited(struct socket_names *names)
{
	vec_for_each(exit, &names->recorder->exits) {
		const struct window_thread *thread =
			map_pointer(&names->recorder->window->threads, exit->key);

		if (!thread || !exit->used_sockets)
			continue;
		map_insert(&names->exited_threads, exit->key)->value = thread->id;
		map_insert(&names->exited_processes, thread->process->key)->value =
			thread->process->id;
	}
}

uint32_t socket_names_thread(const struct socket_names *names, uint64_t key)
{
	const struct window_thread *thread = map_pointer(&names->recorder->window->threads, key);

	return map_value(&names->exited_threads, key) ?: thread ? thread->id : 0;
}

static uint32_t process_id(const struct socket_names *names, uint64_t key)
{
	const struct window_process *process =
		map_pointer(&names->recorder->window->processes, key);

	return process ? process->id : map_value(&names->exited_processes, key);
}

static char *endpoint_text(const struct endpoint *endpoint)
{
	const char *path = (const char *)endpoint->address;
	bool abstract = !path[0];

	if (endpoint->family != AF_UNIX)
		return resources_address_text(endpoint->family, endpoint->address, endpoint->port);
	return xasprintf("%s%.*s", abstract ? "@" : "",
			 endpoint->path_size ? (int)endpoint->path_size - abstract : 0,
			 path + abstract);
}

static enum resource_type endpoint_type(const struct endpoint *endpoint)
{
	return endpoint->family == AF_UNIX ? RESOURCE_UNIX : RESOURCE_TCP;
}

uint32_t socket_names_service(struct socket_names *names, uint64_t id)
{
	uint32_t row = map_value(&names->services, id);
	struct endpoint endpoint;

	if (row || !socket_tracer_endpoint(names->sockets, id, false, &endpoint))
		return row;

	names->recorder->window->has_services = true;

	_cleanup_free_ char *listen = endpoint_text(&endpoint);
	const struct capture_service service = {
		.process = process_id(names, endpoint.holder) ?: process_id(names, endpoint.reader),
		.net_namespace = endpoint.net_namespace,
		.type = endpoint_type(&endpoint),
		.listen = listen,
	};

	if (!service.process)
		return 0;
	row = capture_intern(names->recorder->window->writer, TABLE_SERVICES, &service);
	return map_insert(&names->services, id)->value = row;
}

uint32_t socket_names_peer(struct socket_names *names, uint64_t id)
{
	uint32_t row = map_value(&names->peers, id);
	struct endpoint endpoint;

	if (row || !socket_tracer_endpoint(names->sockets, id, true, &endpoint))
		return row;

	_cleanup_free_ char *name = endpoint_text(&endpoint);
	_cleanup_free_ char *comm =
		endpoint.peer_pid ? text_file_read("/proc/%u/comm", endpoint.peer_pid) : NULL;

	row = capture_intern(names->recorder->window->writer, TABLE_RESOURCES,
			     &(struct capture_resource){
				     .type = endpoint_type(&endpoint),
				     .flags = RESOURCE_OUTBOUND,
				     .peer_pid = endpoint.peer_pid,
				     .name = name,
				     .detail = comm,
			     });
	return map_insert(&names->peers, id)->value = row;
}

uint32_t socket_names_route(struct socket_names *names, uint32_t id)
{
	uint32_t row = map_value(&names->routes, id);
	struct route route = { .text = "[other routes]" };

	if (row || !id)
		return row;
	socket_tracer_route(names->sockets, id, &route);
	route.text[ROUTE_SIZE - 1] = '\0';
	row = capture_intern(names->recorder->window->writer, TABLE_LABELS,
			     &(struct capture_label){ route.text });
	return map_insert(&names->routes, id)->value = row;
}
