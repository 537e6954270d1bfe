#include "model/task_peers.h"

#include "base/buckets.h"

#define MOST 0.8

struct sent {
	uint64_t time_ns;
	uint32_t process, peer;
};

typedef VEC(struct sent) sent_vec;

static int compare_sent(const void *left, const void *right)
{
	const struct sent *a = left, *b = right;

	return COMPARE(a->process, b->process) ?: COMPARE(a->time_ns, b->time_ns);
}

static bool lacks_peer(const struct model *model, uint32_t id)
{
	const struct capture_event *event = &model->capture->events.items[id];

	return event->flags & EVENT_TASK && model->events[id].kind == KIND_NETWORK &&
	       !event->resource && model->events[id].resource;
}

/* The peer of the process's last call before the middle of the wait, or 0. */
static uint32_t likeliest_peer(const struct capture *capture, const sent_vec *calls,
			       const struct capture_event *wait)
{
	const struct sent middle = { .time_ns = wait->start_ns + wait->duration_ns / 2,
				     .process = capture->threads.items[wait->thread].process };
	size_t after = 0;

	for (size_t high = calls->count; after < high;) {
		size_t half = after + (high - after) / 2;

		if (compare_sent(&calls->items[half], &middle) <= 0)
			after = half + 1;
		else
			high = half;
	}
	return after && calls->items[after - 1].process == middle.process
		       ? calls->items[after - 1].peer
		       : 0;
}

/* Each connection is a resource of its own, so the first of a name stands for all. */
static void list_calls(const struct capture *capture, sent_vec *calls)
{
	_cleanup_(map_deinit) struct map firsts = {};

	vec_for_each(call, &capture->socket_calls) {
		struct map_entry *first =
			map_insert(&firsts, (uintptr_t)capture->resources.items[call->peer].name);

		first->value = first->value ?: call->peer;
		if (call->peer)
			vec_push(calls,
				 { call->start_ns, capture->threads.items[call->thread].process,
				   (uint32_t)first->value });
	}
	vec_sort(calls, compare_sent);
}

void task_peers_find(struct model *model)
{
	const struct capture *capture = model->capture;
	_cleanup_vec_ sent_vec calls = {};
	_cleanup_(map_deinit) struct map votes = {};
	_cleanup_(map_deinit) struct map all = {};

	list_calls(capture, &calls);
	for (uint32_t id = 1; calls.count && id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (!lacks_peer(model, id))
			continue;
		map_insert(&votes,
			   map_pair(event->user_stack, likeliest_peer(capture, &calls, event)))
			->value++;
		map_insert(&all, event->user_stack)->value++;
	}
	map_for_each(vote, &votes)
		if ((double)vote->value >= MOST * (double)map_value(&all, vote->key >> 32))
			map_insert(&model->peers, vote->key >> 32)->value = (uint32_t)vote->key;
	for (uint32_t id = 1; model->peers.count && id < capture->events.count; id++) {
		uint32_t peer = map_value(&model->peers, capture->events.items[id].user_stack);

		if (!peer || !lacks_peer(model, id))
			continue;

		_cleanup_free_ char *words = xasprintf("%s (%s)", model_resource(model, id),
						       model->shown->resources.items[peer].name);

		model->events[id].resource = intern_text(&model->words, words);
	}
}
