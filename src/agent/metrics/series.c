#include "agent/metrics/series.h"

#define US(count) ((count)*NS_PER_US)
#define MS(count) ((count)*NS_PER_MS)

const bucket_bounds offcpu_bounds = { US(10),  US(100), MS(1),    MS(3),    MS(10),   MS(30),
				      MS(100), MS(300), MS(1000), MS(3000), MS(10000) };
const bucket_bounds runqueue_bounds = { US(10), US(30), US(100), US(300), MS(1),
					MS(3),  MS(10), MS(30),  MS(100), MS(1000) };

/* The second label keeps it apart from a program of this name. */
static const char overflow_key[] = "comm=\"" OVERFLOW_NAME "\",overflow=\"true\"";

/* The place of the key's row, or where it would go. */
static size_t place_of(const struct series_table *table, const char *key)
{
	size_t low = 0, high = table->rows.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(table->rows.items[middle]->key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct series *series_find(struct series_table *table, const char *key)
{
	size_t place = place_of(table, key);

	return place < table->rows.count && strcmp(table->rows.items[place]->key, key) == 0
		       ? table->rows.items[place]
		       : &table->overflow;
}

static void row_deinit(struct series *row)
{
	vec_for_each(port, &row->ports)
		port_destroy(*port);
	vec_deinit(&row->ports);
	free(row->key);
}

static void remove_row(struct series_table *table, size_t place)
{
	struct series **row = &table->rows.items[place];

	row_deinit(*row);
	free(*row);
	memmove(row, row + 1, (--table->rows.count - place) * vec_item_size(&table->rows));
}

static struct series *insert_row(struct series_table *table, const char *key)
{
	size_t place = place_of(table, key);

	vec_reserve(&table->rows, table->rows.count + 1);

	struct series **row = &table->rows.items[place];

	memmove(row + 1, row, (table->rows.count++ - place) * vec_item_size(&table->rows));
	*row = xcalloc(1, sizeof(**row));
	(*row)->key = xstrdup(key);
	return *row;
}

/*
 * A burst of short commands must not keep a new server out until their rows expire. Only a lasting
 * service may displace one, or each burst would make new series in Prometheus.
 */
static bool make_room(struct series_table *table, const struct service *service, uint64_t now_ns)
{
	size_t stalest = 0;

	if (table->rows.count < table->max_services)
		return true;
	if (!service->lasting)
		return false;
	for (size_t i = 1; i < table->rows.count; i++)
		if (table->rows.items[i]->seen_ns < table->rows.items[stalest]->seen_ns)
			stalest = i;
	if (table->rows.items[stalest]->seen_ns == now_ns)
		return false;
	remove_row(table, stalest);
	return true;
}

static int worthiest_first(const void *left, const void *right)
{
	const struct service *a = *(const struct service *const *)left;
	const struct service *b = *(const struct service *const *)right;

	return COMPARE(b->lasting, a->lasting)
		       ?: COMPARE(b->state_ns[STATE_RUNNING], a->state_ns[STATE_RUNNING]);
}

struct series **series_assign(struct series_table *table, const struct services *services,
			      uint64_t now_ns)
{
	struct series **assigned = xcalloc(services->all.count, vec_item_size(&table->rows));
	_cleanup_vec_ VEC(const struct service *) newcomers = {};

	for (size_t id = 1; id < services->all.count; id++) {
		assigned[id] = series_find(table, services->all.items[id].key);
		assigned[id]->seen_ns = now_ns;
		if (assigned[id] == &table->overflow)
			vec_push(&newcomers, &services->all.items[id]);
	}
	for (size_t i = table->rows.count; i--;)
		if (now_ns - table->rows.items[i]->seen_ns > table->expire_ns)
			remove_row(table, i);

	table->overflowed = 0;
	vec_sort(&newcomers, worthiest_first);
	vec_for_each(service, &newcomers) {
		if (!make_room(table, *service, now_ns)) {
			table->overflowed++;
			continue;
		}

		struct series *row = insert_row(table, (*service)->key);

		row->seen_ns = now_ns;
		assigned[*service - services->all.items] = row;
	}
	if (table->overflowed && !table->overflow.key)
		table->overflow.key = xstrdup(overflow_key);
	return assigned;
}

void series_table_deinit(struct series_table *table)
{
	while (table->rows.count)
		remove_row(table, table->rows.count - 1);
	vec_deinit(&table->rows);
	row_deinit(&table->overflow);
}

static const char *reason_name(int reason)
{
	return reason == SERIES_IDLE ? "idle" : kind_name(reason);
}

struct metric {
	struct family family;
	void (*write)(FILE *out, const struct family *family, const char *key, const void *field);
	size_t offset; /* of its field in a row, or in a port */
	bool of_port;
};

static void write_total(FILE *out, const struct family *family, const char *key, const void *field)
{
	family_sample(out, family, *(const double *)field, "%s", key);
}

static void write_reasons(FILE *out, const struct family *family, const char *key,
			  const void *field)
{
	const double *totals = field;

	for (int reason = 0; reason < SERIES_REASON_COUNT; reason++)
		if (totals[reason] > 0)
			family_sample(out, family, totals[reason], "%s,reason=\"%s\"", key,
				      reason_name(reason));
}

static void write_offcpu(FILE *out, const struct family *family, const char *key, const void *field)
{
	const struct distribution *distributions = field;

	for (int reason = 0; reason < SERIES_REASON_COUNT; reason++) {
		_cleanup_free_ char *labels =
			xasprintf("%s,reason=\"%s\"", key, reason_name(reason));

		distribution_write(out, family, labels, &distributions[reason], offcpu_bounds);
	}
}

static void write_runqueue(FILE *out, const struct family *family, const char *key,
			   const void *field)
{
	distribution_write(out, family, key, field, runqueue_bounds);
}

static void write_requests(FILE *out, const struct family *family, const char *key,
			   const void *field)
{
	distribution_write(out, family, key, field, request_bounds);
}

/* Also those at zero: rate() does not see a series' first value, which would be the spike. */
static void write_causes(FILE *out, const struct family *family, const char *key, const void *field)
{
	const struct cause_times *causes = field;

	for (int kind = 0; kind < KIND_COUNT; kind++)
		family_sample(out, family, causes->ns[kind] / NS_PER_S, "%s,cause=\"%s\"", key,
			      kind_name(kind));
}

static void write_limit(FILE *out, const struct family *family, const char *key, const void *field)
{
	if (*(const uint64_t *)field)
		family_sample(out, family, seconds(*(const uint64_t *)field), "%s", key);
}

#define AT(field) offsetof(struct series, field), false
#define AT_PORT(field) offsetof(struct port, field), true
static const struct metric metrics[] = {
	{ { "process_oncpu_seconds_total", "counter", "Thread time on a CPU." },
	  write_total,
	  AT(state_seconds[STATE_RUNNING]) },
	{ { "process_runqueue_seconds_total", "counter", "Thread time queued for a CPU." },
	  write_total,
	  AT(state_seconds[STATE_RUNNABLE]) },
	{ { "process_throttled_seconds_total", "counter", "Thread time held by a CPU quota." },
	  write_total,
	  AT(state_seconds[STATE_THROTTLED]) },
	{ { "process_offcpu_seconds_total", "counter",
	    "Thread time blocked, by the kind of wait." },
	  write_reasons,
	  AT(offcpu_seconds) },
	{ { "process_goroutine_wait_seconds_total", "counter",
	    "Time that goroutines waited off their threads." },
	  write_reasons,
	  AT(task_seconds) },
	{ { "process_switches_total", "counter", "How often a thread left a CPU." },
	  write_total,
	  AT(switches) },
	{ { "offcpu_duration_seconds", "histogram",
	    "Length of the blocked waits that have ended." },
	  write_offcpu,
	  AT(offcpu) },
	{ { "runqueue_latency_seconds", "histogram", "Length of the waits for a CPU." },
	  write_runqueue,
	  AT(runqueue) },
	{ { "wallprof_request_duration_seconds", "histogram", "Latency of the answered requests." },
	  write_requests,
	  AT_PORT(durations) },
	{ { "wallprof_request_seconds_total", "counter",
	    "Time of the answered requests, by its cause." },
	  write_causes,
	  AT_PORT(causes) },
	{ { "wallprof_unanswered_requests_total", "counter",
	    "Requests whose connection closed before the reply's end." },
	  write_total,
	  AT_PORT(unanswered) },
	{ { "wallprof_request_p99_limit_seconds", "gauge", "Upper end of the usual range of p99." },
	  write_limit,
	  AT_PORT(usual.limit_ns) },
	{ { "wallprof_request_spikes_total", "counter", "How often p99 left its usual range." },
	  write_total,
	  AT_PORT(spikes) },
};

static void write_port(FILE *out, const struct metric *metric, const struct series *row,
		       const struct port *port)
{
	_cleanup_free_ char *key = NULL;
	size_t size;
	FILE *labels = open_memstream(&key, &size);

	fprintf(labels, "%s,", row->key);
	label_write(labels, "port", port->name);
	fclose(labels);
	metric->write(out, &metric->family, key, (const char *)port + metric->offset);
}

static void write_row(FILE *out, const struct metric *metric, const struct series *row)
{
	if (row->key && !metric->of_port)
		metric->write(out, &metric->family, row->key, (const char *)row + metric->offset);
	/* An address whose traffic is not requests, such as HTTP/2, has no series. */
	vec_for_each(port, &row->ports)
		if (metric->of_port && ((*port)->durations.sum_ns > 0 || (*port)->unanswered > 0))
			write_port(out, metric, row, *port);
}

void series_write(const struct series_table *table, FILE *out)
{
	for (const struct metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics);
	     metric++) {
		family_begin(out, &metric->family);
		vec_for_each(row, &table->rows)
			write_row(out, metric, *row);
		write_row(out, metric, &table->overflow);
	}
}
