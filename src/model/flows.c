#include "model/flows.h"

#include "model/timeline.h"

void flows_init(struct flows *flows, const struct model *facts)
{
	*flows = (struct flows){ .facts = facts };
}

void flows_deinit(struct flows *flows)
{
	map_deinit(&flows->by_task);
	vec_deinit(&flows->task_threads);
	buckets_deinit(&flows->task_events);
}

static uint32_t last_thread(const struct flows *flows)
{
	return flows->facts->capture->threads.count - 1;
}

uint32_t flows_add(struct flows *flows, uint32_t thread, uint64_t task)
{
	if (!task || !thread)
		return thread;

	struct map_entry *known =
		map_insert(&flows->by_task, capture_flow(flows->facts->capture, thread, task));

	if (!known->value) {
		vec_push(&flows->task_threads, thread);
		known->value = flows->task_threads.count;
	}
	return last_thread(flows) + known->value;
}

static int earliest_first(const void *left, const void *right, void *rows)
{
	const struct capture_event *events = rows;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(events[a].start_ns, events[b].start_ns) ?: COMPARE(a, b);
}

void flows_index(struct flows *flows)
{
	const struct capture *capture = flows->facts->capture;
	size_t count = flows->task_threads.count ? capture->events.count : 1;
	_cleanup_free_ uint32_t *task_of = xcalloc(count, sizeof(*task_of));

	for (size_t id = 1; id < count; id++) {
		const struct capture_event *event = &capture->events.items[id];

		if (event->task)
			task_of[id] = map_value(&flows->by_task,
						capture_flow(capture, event->thread, event->task));
	}
	buckets_fill(&flows->task_events, flows->task_threads.count + 1, task_of, count);
	for (uint32_t task = 1; task <= flows->task_threads.count; task++) {
		struct id_list list = buckets_get(&flows->task_events, task);

		qsort_r(list.ids, list.count, sizeof(*list.ids), earliest_first,
			capture->events.items);
	}
}

size_t flows_count(const struct flows *flows)
{
	return last_thread(flows) + 1 + flows->task_threads.count;
}

bool flow_is_task(const struct flows *flows, uint32_t flow)
{
	return flow > last_thread(flows);
}

uint32_t flow_thread(const struct flows *flows, uint32_t flow)
{
	return flow_is_task(flows, flow) ? flows->task_threads.items[flow - last_thread(flows) - 1]
					 : flow;
}

struct id_list flow_events(const struct flows *flows, uint32_t flow)
{
	return flow_is_task(flows, flow)
		       ? buckets_get(&flows->task_events, flow - last_thread(flows))
		       : timeline_events(flows->facts->timeline, flow);
}

size_t flow_position(const struct flows *flows, uint32_t flow, uint64_t time_ns)
{
	const struct capture_event *events = flows->facts->capture->events.items;
	struct id_list list = flow_events(flows, flow);
	size_t low = 0;

	for (size_t high = list.count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		if (events[list.ids[middle]].start_ns <= time_ns)
			low = middle;
		else
			high = middle;
	}
	return low;
}

uint32_t flow_wait_at(const struct flows *flows, uint32_t flow, uint64_t time_ns)
{
	struct id_list list = flow_events(flows, flow);
	uint32_t id = list.count ? list.ids[flow_position(flows, flow, time_ns)] : 0;
	const struct capture_event *event = &flows->facts->capture->events.items[id];

	return event->state == STATE_BLOCKED && event->start_ns <= time_ns &&
			       time_ns < event_end_ns(event)
		       ? id
		       : 0;
}

bool is_event_loop_wait(const struct model *facts, uint32_t id)
{
	const struct capture_event *event = &facts->capture->events.items[id];
	enum wait_kind kind = facts->events[id].kind;

	/* One that a reply ended has the reply's kind. */
	return kind == KIND_POLL ||
	       (kind == KIND_NETWORK && !(event->flags & EVENT_TASK) &&
		facts->events[id].operation != OP_NONE &&
		strncmp(facts->capture->calls.items[event->call].name, "epoll_", 6) == 0);
}
