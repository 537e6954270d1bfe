#include "capture/reader/strata.h"

#include <sys/param.h>

#include "capture/reader/sample_events.h"

enum {
	/* A slice with less than its due, by this factor, has missed something. */
	MAX_SHORTFALL = 2,
	/* Unless it would have held no more than this, and the other slices hold enough. */
	MISSED_BY_CHANCE = 4,
	ENOUGH = 64,
	PERIOD_BITS = 16,
};

static uint64_t length_ns(const struct request_facts *request)
{
	return request->span.to_ns - request->span.from_ns;
}

static struct stratum *stratum_of(struct strata *strata, const struct request_facts *request)
{
	uint32_t kind = request->variety << 8 | octave_of(length_ns(request));
	uint64_t key = map_pair(request->service,
				kind << PERIOD_BITS |
					detail_period(strata->detail, request->span.from_ns));
	struct map_entry *number = map_insert(&strata->numbers, key);

	if (!number->value) {
		vec_push(&strata->all, { .key = key });
		number->value = strata->all.count;
	}
	return &strata->all.items[number->value - 1];
}

static void count_in_stratum(struct strata *strata, const struct request_facts *request)
{
	struct stratum *stratum = stratum_of(strata, request);

	stratum->in_slice += detail_in_slice(strata->detail, request->span.from_ns);
	if (hash_number(request->id) % ++stratum->count == 0)
		stratum->example = *request;
}

void strata_count(struct strata *strata, const struct request_facts *request)
{
	detail_count(strata->detail, request->span, REQUEST_COST);
	if (!span_holds(strata->detail->range, request->span.from_ns))
		return;

	struct map_entry *entry = map_insert(&strata->slowest, request->service);
	struct slowest *slowest = entry->pointer ?: arena_alloc(&strata->arena, sizeof(*slowest));
	struct request_facts *all = slowest->requests, displaced = all[slowest->fastest];

	entry->pointer = slowest;
	if (length_ns(request) <= length_ns(&displaced)) {
		count_in_stratum(strata, request);
		return;
	}
	all[slowest->fastest] = *request;
	for (size_t i = 0; i < SLOWEST_KEPT; i++)
		if (length_ns(&all[i]) < length_ns(&all[slowest->fastest]))
			slowest->fastest = i;
	if (displaced.id)
		count_in_stratum(strata, &displaced);
}

static void choose_slowest(struct strata *strata)
{
	map_for_each(entry, &strata->slowest) {
		const struct slowest *slowest = entry->pointer;

		for (size_t i = 0; i < SLOWEST_KEPT; i++) {
			const struct request_facts *request = &slowest->requests[i];

			if (!request->id)
				continue;
			map_insert(&strata->alone, request->id);
			/* A report shows these one by one. */
			detail_want(strata->detail, request->span,
				    (double)length_ns(request) * (double)strata->detail->stride);
		}
	}
}

DEFINE_ORDER(by_key, struct stratum, key)

/* The strata of one kind, through all periods. */
struct series {
	struct stratum *items;
	size_t count;
};

/* Start with an empty one. The strata must be sorted. */
static bool next_series(const struct strata *strata, struct series *series)
{
	size_t first = series->items ? series->items + series->count - strata->all.items : 0;
	size_t end = first;

	while (end < strata->all.count && strata->all.items[end].key >> PERIOD_BITS ==
						  strata->all.items[first].key >> PERIOD_BITS)
		end++;
	if (end > first)
		*series = (struct series){ strata->all.items + first, end - first };
	return end > first;
}

static void want_examples(struct detail *detail, struct series series)
{
	uint64_t in_slices = 0;

	vec_for_each(stratum, &series)
		in_slices += stratum->in_slice;
	vec_for_each(stratum, &series) {
		stratum->shared = MIN(stratum->count, (unsigned __int128)stratum->in_slice *
							      detail->stride * MAX_SHORTFALL);

		uint32_t rest = stratum->count - stratum->shared;

		if (!rest || (in_slices >= ENOUGH && rest <= MISSED_BY_CHANCE * detail->stride))
			continue;
		stratum->by_example = rest;
		detail_want(detail, stratum->example.span,
			    (double)rest * (double)length_ns(&stratum->example));
	}
}

void strata_want_detail(struct strata *strata)
{
	choose_slowest(strata);
	vec_sort(&strata->all, by_key);
	for (size_t i = 0; i < strata->all.count; i++)
		map_insert(&strata->numbers, strata->all.items[i].key)->value = i + 1;
	for (struct series series = {}; next_series(strata, &series);)
		want_examples(strata->detail, series);
}

/* Takes the part of *left that `part` is of *whole. In the end nothing is left of either. */
static uint32_t take_share(uint64_t *left, uint64_t *whole, uint32_t part)
{
	uint32_t share = *left * part / (*whole ?: 1);

	*left -= share;
	*whole -= part;
	return share;
}

/* Returns false if no request of the series has its time read in full. */
static bool share_among_explained(const struct detail *detail, struct series series)
{
	uint64_t all = 0, explained = 0;

	vec_for_each(stratum, &series) {
		if (!detail_covers(detail, stratum->example.span))
			stratum->by_example = 0;
		all += stratum->count;
		explained += stratum->shared + stratum->by_example;
	}
	if (!explained)
		return false;
	vec_for_each(stratum, &series) {
		stratum->shared = take_share(&all, &explained, stratum->shared);
		stratum->by_example = take_share(&all, &explained, stratum->by_example);
	}
	return true;
}

/* One example serves each run of so many periods. */
static void share_among_examples(struct series series, size_t run_length)
{
	struct stratum *chosen = series.items;

	for (size_t i = 0; i < series.count; i++) {
		struct stratum *stratum = &series.items[i];
		uint32_t count = stratum->count + (i % run_length ? chosen->by_example : 0);

		if (i % run_length)
			chosen->by_example = 0;
		if (hash_number(stratum->key) % count < stratum->count)
			chosen = stratum;
		chosen->by_example = count;
	}
}

void strata_share_out(struct strata *strata, uint64_t unexplained)
{
	_cleanup_vec_ VEC(struct series) others = {};
	size_t periods = 0;

	for (struct series series = {}; next_series(strata, &series);) {
		if (share_among_explained(strata->detail, series))
			continue;
		vec_push(&others, series);
		periods += series.count;
	}
	vec_for_each(series, &others)
		share_among_examples(*series, howmany(periods, unexplained ?: 1));
	vec_for_each(stratum, &strata->all)
		if (stratum->by_example)
			map_insert(&strata->chosen, stratum->example.id)->value =
				stratum->by_example;
}

uint32_t strata_weight(struct strata *strata, const struct request_facts *request)
{
	if (map_find(&strata->alone, request->id))
		return 1;

	uint32_t weight = map_value(&strata->chosen, request->id);

	if (!detail_in_slice(strata->detail, request->span.from_ns))
		return weight;

	struct stratum *stratum = stratum_of(strata, request);
	uint32_t share = stratum->shared / (stratum->in_slice ?: 1);

	stratum->in_slice--;
	stratum->shared -= share;
	return weight + share;
}

void strata_deinit(struct strata *strata)
{
	map_deinit(&strata->numbers);
	vec_deinit(&strata->all);
	map_deinit(&strata->slowest);
	map_deinit(&strata->chosen);
	map_deinit(&strata->alone);
	arena_deinit(&strata->arena);
}
