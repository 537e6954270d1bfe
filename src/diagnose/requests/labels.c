#include "diagnose/requests/labels.h"

static int most_time_first(const void *left, const void *right)
{
	const struct label_times *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->text, b->text);
}

/* Requests and buckets of one label. */
struct labelled {
	uint32_t label;
	request_ids requests, buckets;
};

typedef VEC(struct labelled) labelled_vec;

static struct labelled *labelled_of(labelled_vec *all, struct map *places, uint32_t label)
{
	struct map_entry *place = map_insert(places, label);

	if (!place->value) {
		vec_push(all, { .label = label });
		place->value = all->count;
	}
	return &all->items[place->value - 1];
}

static void add_label(label_times_vec *labels, const struct traffic *traffic,
		      const struct labelled *own)
{
	_cleanup_(latencies_deinit) struct latencies times;

	latencies_init(
		&times, traffic->model,
		&(struct latency_source){ .buckets = { own->buckets.items, own->buckets.count },
					  .requests = { own->requests.items, own->requests.count },
					  .left_out = traffic->long_polls });
	if (times.count)
		vec_push(labels,
			 { .text = traffic->model->facts->capture->labels.items[own->label].text,
			   .count = times.count,
			   .total_ns = times.outcomes[OUTCOME_ANSWERED].total_ns,
			   .p50_ns = latencies_percentile(&times, 500),
			   .p99_ns = latencies_percentile(&times, 990),
			   .max_ns = latencies_percentile(&times, 1000) });
}

label_times_vec labels_sum(const struct traffic *traffic, struct request_scope scope,
			   struct id_list ids)
{
	const struct capture_bucket *rows = traffic->model->facts->capture->buckets.items;
	_cleanup_vec_ request_ids buckets = {};
	_cleanup_(map_deinit) struct map places = {};
	_cleanup_vec_ labelled_vec all = {};
	label_times_vec labels = {};

	traffic_list_buckets(traffic, scope, &buckets);
	for (size_t i = 0; i < ids.count; i++) {
		struct labelled *own = labelled_of(
			&all, &places, traffic->model->requests.items[ids.ids[i]].label);

		vec_push(&own->requests, ids.ids[i]);
	}
	vec_for_each(id, &buckets) {
		struct labelled *own = labelled_of(&all, &places, rows[*id].route);

		vec_push(&own->buckets, *id);
	}
	vec_for_each(own, &all) {
		if (own->label)
			add_label(&labels, traffic, own);
		vec_deinit(&own->requests);
		vec_deinit(&own->buckets);
	}
	vec_sort(&labels, most_time_first);
	return labels;
}
