#include "agent/metrics/ports.h"

enum {
	MAX_PORTS_OF_SERVICE = 8,
	/* A stall of the host slows all services at once, and each capture holds them all. */
	MAX_SPIKES_OF_INTERVAL = 3,
};

struct port_spike {
	struct spike spike;
	struct port *port;
};

static struct port *find_port(const struct series *row, const char *name)
{
	vec_for_each(port, &row->ports)
		if (strcmp((*port)->name, name) == 0)
			return *port;
	return NULL;
}

/* One that is idle keeps its series while anything listens there, or rate() would miss requests. */
static size_t expire_ports(struct series_table *table, const struct interval *interval)
{
	const struct capture *capture = interval->view->capture;
	uint64_t now_ns = chunk_end_ns(interval->chunk);
	_cleanup_(intern_deinit) struct intern listening = {};
	size_t left = 0;

	for (size_t id = 1; id < capture->services.count; id++) {
		_cleanup_free_ char *name = port_name(&capture->services.items[id]);

		intern_text(&listening, name);
	}

	size_t known = intern_count(&listening);

	vec_for_each(row, &table->rows) {
		size_t kept = 0;

		vec_for_each(port, &(*row)->ports) {
			bool is_rest = strcmp((*port)->name, OTHER_PORTS) == 0;

			if (is_rest || intern_text(&listening, (*port)->name) <= known)
				(*port)->seen_ns = now_ns;
			if (now_ns - (*port)->seen_ns > table->expire_ns) {
				port_destroy(*port);
				continue;
			}
			(*row)->ports.items[kept++] = *port;
			left += !is_rest;
		}
		(*row)->ports.count = kept;
	}
	return left;
}

static struct port *assign_port(const struct series_table *table, struct series *row,
				const char *name, size_t *port_count)
{
	struct port *port = find_port(row, name);
	struct port *rest = find_port(row, OTHER_PORTS);

	if (port)
		return port;

	bool has_room = row != &table->overflow && *port_count < table->max_services &&
			row->ports.count - !!rest < MAX_PORTS_OF_SERVICE;

	if (!has_room && rest)
		return rest;
	*port_count += has_room;
	port = port_create(has_room ? name : OTHER_PORTS);
	vec_push(&row->ports, port);
	return port;
}

static int worst_first(const void *left, const void *right)
{
	const struct spike *a = &((const struct port_spike *)left)->spike;
	const struct spike *b = &((const struct port_spike *)right)->spike;

	return COMPARE((double)b->p99_ns * (double)a->usual_p99_ns,
		       (double)a->p99_ns * (double)b->usual_p99_ns);
}

typedef VEC(struct port_spike) port_spikes;

/* `assigned` is indexed like the interval's listeners. */
static void add_row(const struct series *row, const struct interval *interval,
		    struct port *const *assigned, port_spikes *found)
{
	vec_for_each(port, &row->ports) {
		_cleanup_vec_ VEC(uint32_t) addresses = {};
		uint32_t service = 0;
		struct spike spike;

		for (size_t i = 0; i < interval->listeners.count; i++) {
			if (assigned[i] != *port)
				continue;
			vec_push(&addresses, interval->listeners.items[i].id);
			service = interval->listeners.items[i].service;
		}
		if (!port_add(*port, interval, (struct id_list){ addresses.items, addresses.count },
			      &spike))
			continue;

		const char *const *labels = interval->services.all.items[service].labels;

		snprintf(spike.comm, sizeof(spike.comm), "%s", labels[LABEL_COMM]);
		snprintf(spike.replica, sizeof(spike.replica), "%s%s%s", labels[LABEL_NAMESPACE],
			 *labels[LABEL_NAMESPACE] ? "/" : "",
			 labels[*labels[LABEL_POD] ? LABEL_POD : LABEL_CONTAINER]);
		snprintf(spike.port, sizeof(spike.port), "%s", (*port)->name);
		vec_push(found, { spike, *port });
	}
}

void ports_add(struct series_table *table, struct series *const *rows,
	       const struct interval *interval, spike_vec *spikes)
{
	const struct capture_service *addresses = interval->view->capture->services.items;
	size_t port_count = expire_ports(table, interval), new_count = 0;
	_cleanup_free_ struct port **assigned =
		xcalloc(interval->listeners.count + 1, vec_item_size(&table->overflow.ports));
	_cleanup_vec_ port_spikes found = {};

	vec_for_each(listener, &interval->listeners) {
		_cleanup_free_ char *name = port_name(&addresses[listener->id]);
		struct port *port = assign_port(table, rows[listener->service], name, &port_count);

		port->seen_ns = chunk_end_ns(interval->chunk);
		assigned[listener - interval->listeners.items] = port;
	}
	vec_for_each(row, &table->rows)
		add_row(*row, interval, assigned, &found);
	add_row(&table->overflow, interval, assigned, &found);

	vec_sort(&found, worst_first);
	vec_for_each(each, &found) {
		bool is_new = !spike_goes_on(&each->spike);

		if (is_new && new_count++ >= MAX_SPIKES_OF_INTERVAL)
			continue;
		each->port->spikes += is_new;
		vec_push(spikes, each->spike);
	}
}
