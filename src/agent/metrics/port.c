/*
 * The kernel counts every request once, with all of its time, in the interval in which it is known
 * to be over. The sampled ones say only how that time is shared among the causes. A request's rows
 * may lie in earlier intervals than its count, so what they say is carried forward.
 */
#include "agent/metrics/port.h"

#include <sys/param.h>

#include "base/escape.h"
#include "diagnose/requests/ledger.h"

#define US(count) ((count)*NS_PER_US)
#define MS(count) ((count)*NS_PER_MS)
/* A long poll's last part cannot be told for one if it is shorter than this. */
#define POLL_PART_NS NS_PER_S

const bucket_bounds request_bounds = { US(100),  US(250),  US(500),  MS(1),     US(2500), MS(5),
				       MS(10),   MS(25),   MS(50),   MS(100),   MS(250),  MS(500),
				       MS(1000), MS(2500), MS(5000), MS(10000), MS(25000) };

/* The sampled requests of one interval. */
struct samples {
	request_ids answered, provisional, open;
	double answered_earlier_ns, provisional_earlier_ns, open_earlier_ns;
	VEC(uint64_t) polls, provisional_polls; /* durations */
	struct map open_polls;
	uint64_t from_ns; /* Unix time: the earliest start of a slow one */
	uint64_t provisional_from_ns, provisional_max_ns;
};

static void samples_deinit(struct samples *samples)
{
	vec_deinit(&samples->answered);
	vec_deinit(&samples->provisional);
	vec_deinit(&samples->open);
	vec_deinit(&samples->polls);
}

char *port_name(const struct capture_service *address)
{
	const char *colon = address->type == RESOURCE_TCP ? strrchr(address->listen, ':') : NULL;

	return escape_copy(colon ? colon + 1 : address->listen, ESCAPE_TEXT);
}

struct port *port_create(const char *name)
{
	struct port *port = xcalloc(1, sizeof(*port));

	port->name = xstrdup(name);
	return port;
}

void port_destroy(struct port *port)
{
	vec_deinit(&port->provisional_polls);
	map_deinit(&port->open_polls);
	free(port->name);
	free(port);
}

static void sort_poll(struct samples *samples, const struct capture_socket_request *row)
{
	uint64_t whole_ns = row->earlier_ns + row->duration_ns;

	if (row->outcome == OUTCOME_OPEN_AT_END)
		map_insert(&samples->open_polls, row->key);
	else if (row->outcome == OUTCOME_ANSWERED && row->flags & SOCKET_PROVISIONAL)
		vec_push(&samples->provisional_polls, whole_ns);
	else if (row->outcome == OUTCOME_ANSWERED)
		vec_push(&samples->polls, whole_ns);
}

static void sort_request(struct samples *samples, const struct port *port,
			 const struct traffic *traffic, uint32_t id)
{
	const struct capture *capture = traffic->view->capture;
	const struct request *request = &traffic->model->requests.items[id];
	const struct capture_socket_request *row = &capture->socket_requests.items[request->row];
	uint64_t whole_ns = row->earlier_ns + row->duration_ns;
	uint64_t start_ns = capture->info.start_unix_ns + row->start_ns - row->earlier_ns;
	double earlier_ns = request->count * (double)row->earlier_ns;

	if (traffic->long_polls[id] ||
	    (row->duration_ns < POLL_PART_NS && row->earlier_ns >= POLL_PART_NS &&
	     map_find(&port->open_polls, row->key))) {
		sort_poll(samples, row);
	} else if (row->outcome == OUTCOME_OPEN_AT_END) {
		vec_push(&samples->open, id);
		samples->open_earlier_ns += earlier_ns;
	} else if (row->outcome == OUTCOME_ANSWERED && row->flags & SOCKET_PROVISIONAL) {
		vec_push(&samples->provisional, id);
		samples->provisional_earlier_ns += earlier_ns;
		if (whole_ns > samples->provisional_max_ns) {
			samples->provisional_max_ns = whole_ns;
			samples->provisional_from_ns = start_ns;
		}
	} else if (row->outcome == OUTCOME_ANSWERED) {
		vec_push(&samples->answered, id);
		samples->answered_earlier_ns += earlier_ns;
		if (whole_ns > port->usual.limit_ns)
			samples->from_ns = MIN(samples->from_ns, start_ns);
	}
}

/* Shares `ns` out as `pattern` is. */
static void add_like(struct cause_times *times, const struct cause_times *pattern, double ns)
{
	double whole_ns = 0;

	for (int kind = 0; kind < KIND_COUNT; kind++)
		whole_ns += pattern->ns[kind];
	if (whole_ns <= 0) {
		times->ns[KIND_OTHER] += ns;
		return;
	}
	for (int kind = 0; kind < KIND_COUNT; kind++)
		times->ns[kind] += ns * (pattern->ns[kind] / whole_ns);
}

/* `earlier_ns` of their time lies before the interval, among that of `were_open`. */
static void add_causes(struct cause_times *times, const struct traffic *traffic,
		       const request_ids *ids, const struct cause_times *were_open,
		       double earlier_ns)
{
	if (!ids->count)
		return;

	_cleanup_(ledger_deinit) struct ledger ledger;

	ledger_init(&ledger, traffic->view, traffic->model,
		    (struct id_list){ ids->items, ids->count });
	for (uint32_t id = 1; id < ledger.steps.count; id++)
		if (ledger.steps.items[id].cause == id)
			times->ns[ledger.steps.items[id].key.kind] += ledger.steps.items[id].ns;
	add_like(times, were_open, earlier_ns);
}

DEFINE_ORDER(fastest_first, struct latency_point, ns)

/* The kernel counted the long polls too. */
static struct latency_point without_polls(const struct capture_bucket *bucket,
					  struct samples *samples)
{
	uint64_t count = bucket->count, total_ns = bucket->total_ns;

	for (size_t i = samples->polls.count; count && i--;) {
		uint64_t ns = samples->polls.items[i];

		if (ns < bucket->low_ns || ns >= bucket->high_ns)
			continue;
		count--;
		total_ns -= MIN(ns, total_ns);
		samples->polls.items[i] = samples->polls.items[--samples->polls.count];
	}
	return (struct latency_point){ count ? (total_ns + count / 2) / count : 0, (double)count };
}

static void count_buckets(struct port *port, const struct traffic *traffic, uint32_t address,
			  struct samples *samples, struct latencies *counted)
{
	struct id_list ids = buckets_get(&traffic->histogram, 1 + address);

	for (size_t i = 0; i < ids.count; i++) {
		const struct capture_bucket *bucket =
			&traffic->view->capture->buckets.items[ids.ids[i]];

		if (bucket->outcome == OUTCOME_HUNG_UP || bucket->outcome == OUTCOME_UNANSWERED)
			port->unanswered += (double)bucket->count;
		if (bucket->outcome != OUTCOME_ANSWERED)
			continue;

		struct latency_point point = without_polls(bucket, samples);

		distribution_add(&port->durations, request_bounds, point.ns, point.count);
		counted->count += (uint64_t)point.count;
		vec_push(&counted->points, point);
	}
}

/* Takes over what `samples` holds for the next interval. */
static void share_out(struct port *port, const struct traffic *traffic, struct samples *samples,
		      double counted_ns)
{
	struct cause_times open = {};

	if (counted_ns > 0) {
		add_causes(&port->provisional, traffic, &samples->answered, &port->open,
			   samples->answered_earlier_ns);
		add_like(&port->causes, &port->provisional, counted_ns);
		port->provisional = (struct cause_times){};
	}
	add_causes(&port->provisional, traffic, &samples->provisional, &port->open,
		   samples->provisional_earlier_ns);
	add_causes(&open, traffic, &samples->open, &port->open, samples->open_earlier_ns);
	port->open = open;
	port->provisional_from_ns = samples->provisional_from_ns;
	port->provisional_max_ns = samples->provisional_max_ns;
	vec_deinit(&port->provisional_polls);
	memcpy(&port->provisional_polls, &samples->provisional_polls,
	       sizeof(port->provisional_polls));
	map_deinit(&port->open_polls);
	port->open_polls = samples->open_polls;
}

bool port_add(struct port *port, const struct interval *interval, struct id_list addresses,
	      struct spike *spike)
{
	const struct traffic *traffic = interval->traffic;
	uint64_t start_ns = interval->view->capture->info.start_unix_ns;
	_cleanup_(samples_deinit) struct samples samples = {
		.from_ns = port->provisional_max_ns > port->usual.limit_ns
				   ? port->provisional_from_ns
				   : start_ns
	};
	_cleanup_(latencies_deinit) struct latencies counted = {};
	double sum_before_ns = port->durations.sum_ns;

	vec_for_each(ns, &port->provisional_polls)
		vec_push(&samples.polls, *ns);
	for (size_t i = 0; i < addresses.count; i++) {
		struct id_list ids = buckets_get(&traffic->requests, 1 + addresses.ids[i]);

		for (size_t j = 0; j < ids.count; j++)
			sort_request(&samples, port, traffic, ids.ids[j]);
	}
	for (size_t i = 0; i < addresses.count; i++)
		count_buckets(port, traffic, addresses.ids[i], &samples, &counted);
	share_out(port, traffic, &samples, port->durations.sum_ns - sum_before_ns);

	vec_sort(&counted.points, fastest_first);
	*spike = (struct spike){ .from_unix_ns = samples.from_ns, .start_unix_ns = start_ns };
	/* A changing mix of ports has no usual latency. */
	return strcmp(port->name, OTHER_PORTS) != 0 &&
	       usual_range_add(&port->usual, &counted, spike);
}
