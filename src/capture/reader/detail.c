#include "capture/reader/detail.h"

#include <sys/param.h>

#include "base/units.h"

#define MIN_SLICE_NS (50 * NS_PER_MS)

enum {
	/* A shorter slice would cut too many requests from their neighbours. */
	SLICE_REQUESTS = 16,
	MIN_PERIODS = 4,
	/* A slice is rounded up to whole bins, which must not add much to it. */
	SLICE_BINS = 16,
	MAX_BINS = 1 << 18,
	/* A longer span, or one that takes more of the cost, has enough samples within it. */
	MAX_SPAN_BINS = 4096,
	MAX_SPAN_DIVISOR = 8,
	FIRST_ALLOWANCE_DIVISOR = 4,
};

void detail_init(struct detail *detail, struct time_span range, uint64_t stride,
		 uint64_t request_ns)
{
	uint64_t length_ns = range.to_ns - range.from_ns;
	uint64_t bin_ns = MAX(howmany(length_ns, MAX_BINS), NS_PER_MS);
	uint64_t slices_ns = length_ns / stride;
	uint64_t for_requests = MAX(slices_ns / SLICE_REQUESTS / (request_ns ?: 1), MIN_PERIODS);
	uint64_t periods = MIN(slices_ns / MAX(MIN_SLICE_NS, SLICE_BINS * bin_ns), for_requests);

	periods = MIN(MAX(periods, 1), MAX_PERIODS);
	*detail = (struct detail){ .range = range,
				   .stride = stride,
				   .slice_ns = howmany(length_ns, periods * stride),
				   .bin_ns = bin_ns };
	detail->bin_count = howmany(length_ns, detail->bin_ns);
	detail->costs = xcalloc(detail->bin_count, sizeof(*detail->costs));
	detail->chosen = xcalloc(detail->bin_count, sizeof(*detail->chosen));
	detail->chosen_before = xcalloc(detail->bin_count + 1, sizeof(*detail->chosen_before));
}

void detail_deinit(struct detail *detail)
{
	free(detail->costs);
	free(detail->chosen);
	free(detail->chosen_before);
	vec_deinit(&detail->wanted);
}

size_t detail_period(const struct detail *detail, uint64_t time_ns)
{
	return (time_ns - detail->range.from_ns) / (detail->slice_ns * detail->stride);
}

/* Its place varies, lest it keep step with a timer of the program. */
static struct time_span slice_of(const struct detail *detail, size_t period)
{
	uint64_t slice = period * detail->stride + hash_number(period + 1) % detail->stride;
	uint64_t from_ns = detail->range.from_ns + slice * detail->slice_ns;

	return (struct time_span){ from_ns, from_ns + detail->slice_ns };
}

bool detail_in_slice(const struct detail *detail, uint64_t time_ns)
{
	return span_holds(detail->range, time_ns) &&
	       span_holds(slice_of(detail, detail_period(detail, time_ns)), time_ns);
}

struct bins {
	size_t first, end;
};

/* A span of no length lies in one. */
static struct bins bins_of(const struct detail *detail, struct time_span span)
{
	const struct time_span range = detail->range;

	if (span.to_ns < range.from_ns || span.from_ns >= range.to_ns)
		return (struct bins){};
	return (struct bins){
		(MAX(span.from_ns, range.from_ns) - range.from_ns) / detail->bin_ns,
		(MIN(span.to_ns, range.to_ns - 1) - range.from_ns) / detail->bin_ns + 1,
	};
}

void detail_count(struct detail *detail, struct time_span row, unsigned int cost)
{
	if (!span_holds(detail->range, row.from_ns))
		return;
	detail->costs[(row.from_ns - detail->range.from_ns) / detail->bin_ns] += cost;
	if (cost == REQUEST_COST && row.to_ns - row.from_ns < detail->slice_ns &&
	    detail_in_slice(detail, row.from_ns)) {
		uint64_t *end_ns = &detail->slice_ends_ns[detail_period(detail, row.from_ns)];

		*end_ns = MAX(*end_ns, row.to_ns);
	}
}

void detail_want(struct detail *detail, struct time_span span, double worth)
{
	vec_push(&detail->wanted, { span, worth });
}

static void choose_bins(struct detail *detail, struct bins bins)
{
	memset(detail->chosen + bins.first, true, bins.end - bins.first);
}

static void choose_slices(struct detail *detail)
{
	for (size_t period = 0; period <= detail_period(detail, detail->range.to_ns - 1);
	     period++) {
		struct time_span slice = slice_of(detail, period);

		slice.to_ns = MAX(slice.to_ns - 1, detail->slice_ends_ns[period]);
		choose_bins(detail, bins_of(detail, slice));
	}
}

static int worthiest_first(const void *left, const void *right)
{
	const struct wanted_span *a = left, *b = right;

	return COMPARE(b->worth, a->worth) ?: COMPARE(a->span.from_ns, b->span.from_ns) ?: COMPARE(a->span.to_ns, b->span.to_ns);
}

void detail_choose(struct detail *detail, uint64_t cost)
{
	uint64_t left = cost;

	choose_slices(detail);
	vec_sort(&detail->wanted, worthiest_first);
	vec_for_each(wanted, &detail->wanted) {
		struct bins bins = bins_of(detail, wanted->span);
		uint64_t added = 0, most = MIN(left, cost / MAX_SPAN_DIVISOR);

		if (bins.end - bins.first > MAX_SPAN_BINS)
			continue;
		for (size_t bin = bins.first; bin < bins.end && added <= most; bin++)
			added += detail->chosen[bin] ? 0 : detail->costs[bin];
		if (added > most)
			continue;
		choose_bins(detail, bins);
		left -= added;
	}
	vec_deinit(&detail->wanted);
	for (size_t bin = 0; bin < detail->bin_count; bin++)
		detail->chosen_before[bin + 1] = detail->chosen_before[bin] + detail->chosen[bin];
}

bool detail_touches(const struct detail *detail, struct time_span span)
{
	struct bins bins = bins_of(detail, span);

	return detail->chosen_before[bins.end] > detail->chosen_before[bins.first];
}

bool detail_covers(const struct detail *detail, struct time_span span)
{
	struct bins bins = bins_of(detail, span);

	return detail->chosen_before[bins.end] - detail->chosen_before[bins.first] ==
	       bins.end - bins.first;
}

void detail_publish(const struct detail *detail, struct capture *capture)
{
	for (size_t bin = 0; bin < detail->bin_count; bin++) {
		uint64_t from_ns = detail->range.from_ns + bin * detail->bin_ns;

		if (!detail->chosen[bin])
			continue;
		if (!bin || !detail->chosen[bin - 1])
			vec_push(&capture->detail, { from_ns, from_ns });
		capture->detail.items[capture->detail.count - 1].to_ns += detail->bin_ns;
		capture->detail_ns += detail->bin_ns;
	}
	capture->slice_stride = detail->stride;
}

bool allowance_take(struct allowance *allowance, uint32_t id)
{
	uint64_t due = allowance->rows / FIRST_ALLOWANCE_DIVISOR +
		       (unsigned __int128)allowance->rows * id / (allowance->table_rows ?: 1);

	if (allowance->spent >= due)
		return false;
	allowance->spent++;
	return true;
}

bool detail_needs(const struct detail *detail, struct time_span row, uint32_t id,
		  struct allowance *allowance)
{
	return detail_touches(detail, row) &&
	       (detail_touches(detail, (struct time_span){ row.from_ns, row.from_ns }) ||
		allowance_take(allowance, id));
}
