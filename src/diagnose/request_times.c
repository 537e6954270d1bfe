#include "diagnose/request_times.h"

#include <sys/param.h>

static int fastest_first(const void *left, const void *right, void *capture)
{
	const struct capture_request *a = request_row(capture, *(const uint32_t *)left);
	const struct capture_request *b = request_row(capture, *(const uint32_t *)right);

	return COMPARE(a->duration_ns, b->duration_ns) ?: COMPARE(b->start_ns, a->start_ns);
}

static void sort_ids(const struct capture *capture, uint32_t *ids, size_t count)
{
	if (count)
		qsort_r(ids, count, sizeof(*ids), fastest_first, (void *)capture);
}

void request_times_init(struct request_times *times, const struct view *view)
{
	const struct capture *capture = view->capture;

	*times = (struct request_times){
		.capture = capture,
		.nested = MAX(capture->requests.count, 1) - 1 - capture->request_order.count,
	};
	vec_for_each(id, &capture->request_order) {
		const struct capture_request *request = request_row(capture, *id);

		if (!view->selected[request->thread] || request->start_ns < view->since_ns ||
		    request->start_ns > view->until_ns)
			continue;
		if (request->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END))
			vec_push(&times->clipped, *id);
		else
			vec_push(&times->whole, *id);
	}
	sort_ids(capture, times->whole.items, times->whole.count);
	sort_ids(capture, times->clipped.items, times->clipped.count);
}

void request_times_deinit(struct request_times *times)
{
	vec_deinit(&times->whole);
	vec_deinit(&times->clipped);
}

uint64_t request_percentile(const struct capture *capture, struct id_list sorted,
			    unsigned int permille)
{
	size_t index = MIN(sorted.count * permille / 1000, sorted.count - 1);

	return sorted.count ? request_row(capture, sorted.ids[index])->duration_ns : 0;
}

bool request_next_bucket(const struct request_times *times, unsigned int steps_per_doubling,
			 size_t *position, struct latency_bucket *out)
{
	const uint32_t *ids = times->whole.items;

	if (*position >= times->whole.count)
		return false;

	uint64_t first_ns = request_row(times->capture, ids[*position])->duration_ns, width_ns = 1;

	while (first_ns / width_ns >= 2ULL * steps_per_doubling)
		width_ns *= 2;
	*out = (struct latency_bucket){ .from_ns = first_ns / width_ns * width_ns };
	out->to_ns = out->from_ns + width_ns;
	for (; *position < times->whole.count &&
	       request_row(times->capture, ids[*position])->duration_ns < out->to_ns;
	     ++*position)
		out->count++;
	return true;
}

const char *request_text(const struct capture *capture, uint32_t id)
{
	const struct capture_request *request = request_row(capture, id);

	return capture->labels.items[request->literal ?: request->label].text;
}
