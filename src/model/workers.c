#include "model/workers.h"

#include <sys/param.h>

enum {
	/* An event loop reads a request while it has another in hand more often than this. */
	OVERLAP_DIVISOR = 20,
};

struct service_use {
	double busy_ns, queued_ns;
	uint64_t first_ns, last_ns, reads, overlaps;
};

static void add_read(struct request_model *model, const struct request *request,
		     struct service_use *use)
{
	struct workers *workers = &model->workers[request->service];

	if (!workers->threads.count ||
	    workers->threads.items[workers->threads.count - 1] != request->flow)
		vec_push(&workers->threads, request->flow);
	use->busy_ns += request->count * (double)(request->end_ns - request->read_ns);
	use->queued_ns += request->count * (double)(request->read_ns - request->start_ns);
	use->first_ns = use->reads++ ? MIN(use->first_ns, request->start_ns) : request->start_ns;
	use->last_ns = MAX(use->last_ns, request->end_ns);
}

void workers_find(struct request_model *model)
{
	size_t count = model->facts->capture->services.count;
	_cleanup_free_ struct service_use *uses = xcalloc(count, sizeof(*uses));
	const struct request *before = model->requests.items;

	vec_for_each(mark, &model->marks) {
		if (mark->type != MARK_READ)
			continue;

		const struct request *request = &model->requests.items[mark->id];
		struct service_use *use = &uses[request->service];

		add_read(model, request, use);
		use->overlaps +=
			flow_is_task(&model->flows, request->flow) ||
			request->reply_flow != request->flow ||
			(before->flow == request->flow && before->reply_ns > request->read_ns);
		before = request;
	}
	for (size_t id = 1; id < count; id++) {
		struct workers *workers = &model->workers[id];
		double span_ns = (double)(uses[id].last_ns - uses[id].first_ns);

		if (!uses[id].reads || uses[id].overlaps > uses[id].reads / OVERLAP_DIVISOR) {
			vec_deinit(&workers->threads);
			continue;
		}
		workers->busy = MIN(uses[id].busy_ns / span_ns / (double)workers->threads.count, 1);
		workers->queue_length = uses[id].queued_ns / span_ns;
	}
}
