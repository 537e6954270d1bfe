/*
 * Some runtimes' locks do not record their holders. But a task that is inside a function where
 * others queue, and is not queueing itself, is likely past the lock. The chain says that this is a
 * guess.
 */
#include "diagnose/task_holder.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "model/task_runtime.h"
#include "model/user_stack.h"

/* The holds of one mutex cannot add up to more than the window, give or take the sampling. */
#define MAX_HELD 1.25
/* Nor can a holder explain a queue that lasted much longer than it was seen for. */
#define MIN_HELD 0.25

enum {
	SLICES = 512
};

enum position {
	POSITION_OUTSIDE,
	POSITION_INSIDE,   /* in a function that queues, at another place */
	POSITION_QUEUEING, /* at the call that takes the lock */
};

/* By stack id. */
static uint8_t *place_stacks(const struct view *view, struct id_list waits,
			     const char *unlock_frames)
{
	const struct capture *capture = view->capture;
	uint8_t *positions = xcalloc(capture->stacks.count, sizeof(*positions));
	_cleanup_(map_deinit) struct map calls = {};
	_cleanup_(map_deinit) struct map functions = {};

	for (size_t i = 0; i < waits.count; i++) {
		uint32_t site =
			view->model->user[capture->events.items[waits.ids[i]].user_stack].site;

		if (!site)
			continue;
		map_insert(&calls, capture->stacks.items[site].frame);
		map_insert(&functions, (uintptr_t)stack_leaf(capture, site)->name);
	}
	for (uint32_t id = 1; id < capture->stacks.count; id++) {
		const struct capture_stack *node = &capture->stacks.items[id];
		const char *name = stack_leaf(capture, id)->name;

		if (map_find(&functions, (uintptr_t)name))
			positions[id] =
				map_find(&calls, node->frame) ? POSITION_QUEUEING : POSITION_INSIDE;
		else if (positions[node->parent] &&
			 !(unlock_frames && pattern_list_matches(unlock_frames, name)))
			positions[id] = positions[node->parent];
	}
	return positions;
}

/* For how long anybody waited, from the time of the waits in each slice of the window. */
static double contended_ns(const struct view *view, struct id_list waits)
{
	uint64_t slice_ns = view->capture->info.window_ns / SLICES + 1, sums_ns[SLICES] = {};
	double total_ns = 0;

	for (size_t i = 0; i < waits.count; i++) {
		const struct capture_event *wait = &view->capture->events.items[waits.ids[i]];
		uint64_t left_ns = view_weight_ns(view, waits.ids[i]);

		for (uint64_t slice = wait->start_ns / slice_ns; left_ns && slice < SLICES;
		     slice++) {
			uint64_t part_ns = MIN(left_ns, slice_ns);

			sums_ns[slice] = MIN(sums_ns[slice] + part_ns, slice_ns);
			left_ns -= part_ns;
		}
	}
	for (size_t slice = 0; slice < SLICES; slice++)
		total_ns += (double)sums_ns[slice];
	return total_ns;
}

void task_find_holder(const struct view *view, struct finding *finding, struct id_list events)
{
	const struct capture *capture = view->capture;
	const struct capture_event *example = &capture->events.items[finding->event];
	const struct task_traits *traits = task_traits_of(capture, example->thread);

	if (!traits->holder_doubt)
		return;

	_cleanup_free_ uint8_t *positions = place_stacks(view, events, traits->unlock_frames);
	_cleanup_tally_ struct tally places = {};
	uint64_t inside_ns = 0;
	uint32_t best = 0;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		uint64_t place = map_pair(event->user_stack, view->model->events[id].kind);

		/* A pool is entered and used through one call, so there only the kind tells. */
		bool inside = positions[event->user_stack] == POSITION_INSIDE ||
			      (positions[event->user_stack] && finding->operation == OP_SEMAPHORE &&
			       view->model->events[id].kind != KIND_LOCK);

		if (!inside || capture_thread_process(capture, event->thread) !=
				       capture_thread_process(capture, example->thread))
			continue;
		inside_ns += view_weight_ns(view, id);
		tally_add(&places, place, view_weight_ns(view, id));
		best = places.best == place ? id : best;
	}

	bool exclusive = finding->operation == OP_NONE && finding->resource_count <= 1;

	if (!best || !places.best_sum ||
	    (double)places.best_sum < MIN_HELD * contended_ns(view, events) ||
	    (exclusive && (double)inside_ns > MAX_HELD * (double)(view->until_ns - view->since_ns)))
		return;
	vec_push(&finding->chain, {
					  .thread = capture->events.items[best].thread,
					  .kind = view->model->events[best].kind,
					  .operation = view->model->events[best].operation,
					  .resource = model_resource(view->model, best),
					  .user_stack = capture->events.items[best].user_stack,
					  .kernel_stack = capture->events.items[best].kernel_stack,
					  .thread_count = 1,
					  .share = (double)places.best_sum / (double)inside_ns,
					  .state_known = true,
					  .doubt = traits->holder_doubt,
				  });
}
