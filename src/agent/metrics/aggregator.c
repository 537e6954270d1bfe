#include "agent/metrics/aggregator.h"

struct wait {
	uint64_t duration_ns;
	uint8_t state, reason;
};

struct open_wait {
	struct wait wait;
	char key[]; /* of its service */
};

static void count_wait(struct series *row, struct wait wait, double count)
{
	if (wait.state == STATE_BLOCKED)
		distribution_add(&row->offcpu[wait.reason], offcpu_bounds, wait.duration_ns, count);
	else if (wait.state == STATE_RUNNABLE)
		distribution_add(&row->runqueue, runqueue_bounds, wait.duration_ns, count);
}

static void keep_open(struct map *open_waits, uint64_t thread, struct wait wait, const char *key)
{
	struct map_entry *entry = map_insert(open_waits, thread);
	struct open_wait *open = xmalloc(sizeof(*open) + strlen(key) + 1);

	open->wait = wait;
	memcpy(open->key, key, strlen(key) + 1);
	free(entry->pointer);
	entry->pointer = open;
}

/* Adds the wait's part in earlier intervals, if there is one. The longer part gives the reason. */
static bool take_earlier_part(struct map *earlier, uint64_t thread, struct wait *wait)
{
	struct open_wait *open = map_pointer(earlier, thread);

	if (!open || open->wait.state != wait->state)
		return false;
	if (open->wait.duration_ns > wait->duration_ns)
		wait->reason = open->wait.reason;
	wait->duration_ns += open->wait.duration_ns;
	map_remove(earlier, thread);
	free(open);
	return true;
}

static void add_event(struct aggregator *aggregator, struct map *earlier, const struct view *view,
		      uint32_t id, struct series *row)
{
	const struct capture *capture = view->capture;
	const struct capture_event *event = &capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	const struct judgement *judged = &view->events[id];
	uint64_t thread = map_pair(capture_thread_process(capture, event->thread)->pid,
				   capture->threads.items[event->thread].tid);
	struct wait wait = { event->duration_ns, event->state,
			     judged->idle ? SERIES_IDLE : class->kind };

	if (event->flags & EVENT_TASK) {
		if (event->state != STATE_RUNNING)
			row->task_seconds[wait.reason] += seconds(event->weight_ns);
		return;
	}
	if (event->state == STATE_BLOCKED)
		row->offcpu_seconds[wait.reason] += seconds(event->weight_ns);
	if (!event->duration_ns)
		return;

	bool rejoined =
		event->flags & EVENT_CLIPPED_START && take_earlier_part(earlier, thread, &wait);

	if (event->flags & EVENT_CLIPPED_END)
		keep_open(&aggregator->open_waits, thread, wait, row->key);
	else
		count_wait(row, wait,
			   rejoined ? 1 : (double)event->weight_ns / (double)event->duration_ns);
}

static void free_open_waits(struct map *open_waits)
{
	map_for_each(entry, open_waits)
		free(entry->pointer);
	map_deinit(open_waits);
}

struct series **aggregator_add(struct aggregator *aggregator, const struct view *view,
			       const struct services *services, uint64_t now_ns)
{
	struct series **rows = series_assign(&aggregator->table, services, now_ns);
	_cleanup_(free_open_waits) struct map earlier = aggregator->open_waits;

	aggregator->open_waits = (struct map){};
	for (size_t id = 1; id < services->all.count; id++) {
		const struct service *service = &services->all.items[id];

		for (int state = 0; state < STATE_COUNT; state++)
			rows[id]->state_seconds[state] += seconds(service->state_ns[state]);
		rows[id]->switches += (double)service->switches;
	}
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		uint32_t service = services->by_thread[view->capture->events.items[id].thread];

		if (service)
			add_event(aggregator, &earlier, view, id, rows[service]);
	}
	/* These ended so soon after the edge that the rest of them was not sampled. */
	map_for_each(entry, &earlier) {
		const struct open_wait *open = entry->pointer;

		count_wait(series_find(&aggregator->table, open->key), open->wait, 1);
	}
	return rows;
}

void aggregator_deinit(struct aggregator *aggregator)
{
	free_open_waits(&aggregator->open_waits);
	series_table_deinit(&aggregator->table);
}
