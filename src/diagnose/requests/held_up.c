#include "diagnose/requests/held_up.h"

#include "diagnose/requests/ledger.h"
#include "diagnose/requests/long_polls.h"
#include "model/requests/phases.h"

/* Behind a cause, a holder may be idle. An event loop's wait is on behalf of no one request. */
static bool is_held_by(const struct view *view, const struct ledger *ledger,
		       const struct segment *segment)
{
	return segment->event && ledger->steps.items[segment->step].cause == segment->step &&
	       !is_event_loop_wait(view->model, segment->event);
}

bool *waits_that_hold_requests(const struct view *view)
{
	const struct capture *capture = view->capture;
	bool *held = xcalloc(capture->events.count, sizeof(*held));

	if (capture->socket_requests.count < 2)
		return held;

	struct request_model *model = request_model_create(view->model);

	phases_build(model);

	_cleanup_free_ bool *long_polls = long_polls_find(model);
	_cleanup_free_ uint64_t *held_ns = xcalloc(capture->events.count, sizeof(*held_ns));
	_cleanup_vec_ VEC(uint32_t) ids = {};
	_cleanup_(ledger_deinit) struct ledger ledger;

	for (uint32_t id = 1; id < model->requests.count; id++)
		if (!long_polls[id])
			vec_push(&ids, id);
	ledger_init(&ledger, view, model, (struct id_list){ ids.items, ids.count });
	vec_for_each(segment, &ledger.segments)
		if (is_held_by(view, &ledger, segment))
			held_ns[segment->event] += segment->to_ns - segment->from_ns;
	/* A thread that waits for a request is still asleep for an instant after it has come. */
	for (uint32_t id = 1; id < capture->events.count; id++)
		held[id] = held_ns[id] > capture->events.items[id].duration_ns / 2;
	request_model_destroy(model);
	return held;
}
