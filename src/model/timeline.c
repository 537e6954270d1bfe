#include "model/timeline.h"

struct timeline {
	const struct model *model;
	struct buckets by_thread; /* each by start */
	struct buckets by_lock;   /* by resource id: the waits that a thread ended, each by end */
};

typedef uint64_t time_of_event(const struct capture_event *event);

struct timed_id {
	uint64_t time_ns;
	uint32_t id;
};

static uint64_t event_start_ns(const struct capture_event *event)
{
	return event->start_ns;
}

DEFINE_ORDER_THEN(compare_timed_ids, struct timed_id, time_ns, id)

static void sort_buckets(const struct capture *capture, struct buckets *buckets, size_t count,
			 time_of_event *time_of)
{
	_cleanup_vec_ VEC(struct timed_id) timed = {};

	for (uint32_t bucket = 1; bucket < count; bucket++) {
		struct id_list list = buckets_get(buckets, bucket);
		bool sorted = true;

		timed.count = 0;
		for (size_t i = 0; i < list.count; i++) {
			vec_push(&timed,
				 { time_of(&capture->events.items[list.ids[i]]), list.ids[i] });
			sorted &= !i || timed.items[i - 1].time_ns <= timed.items[i].time_ns;
		}
		if (sorted)
			continue;
		vec_sort(&timed, compare_timed_ids);
		for (size_t i = 0; i < list.count; i++)
			list.ids[i] = timed.items[i].id;
	}
}

/* How many events of the sorted list have a time at or before the instant. */
static size_t count_until(const struct capture *capture, struct id_list list,
			  time_of_event *time_of, uint64_t time_ns)
{
	size_t low = 0, high = list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (time_of(&capture->events.items[list.ids[middle]]) <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The resource of a lock built on a poll or a sleep, or of a kernel lock, is not the lock. */
static uint32_t lock_of(const struct model *model, uint32_t id)
{
	const struct event_class *class = &model->events[id];
	uint32_t resource = model->capture->events.items[id].resource;
	uint8_t type = model->capture->resources.items[resource].type;

	if (class->kind != KIND_LOCK || class->operation == OP_KERNEL_LOCK)
		return 0;
	return type == RESOURCE_FUTEX || class->operation == OP_FILE_LOCK ? resource : 0;
}

struct timeline *timeline_create(const struct model *model)
{
	const struct capture *capture = model->capture;
	const struct capture_event *events = capture->events.items;
	size_t count = capture->events.count;
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));
	_cleanup_free_ uint32_t *bucket_of = xcalloc(count, sizeof(*bucket_of));

	timeline->model = model;
	for (uint32_t id = 1; id < count; id++)
		bucket_of[id] = events[id].flags & EVENT_TASK ? 0 : events[id].thread;
	buckets_fill(&timeline->by_thread, capture->threads.count, bucket_of, count);
	sort_buckets(capture, &timeline->by_thread, capture->threads.count, event_start_ns);

	for (uint32_t id = 1; id < count; id++)
		bucket_of[id] = events[id].wake_source == WAKE_THREAD && events[id].waker
					? lock_of(model, id)
					: 0;
	buckets_fill(&timeline->by_lock, capture->resources.count, bucket_of, count);
	sort_buckets(capture, &timeline->by_lock, capture->resources.count, event_end_ns);
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	buckets_deinit(&timeline->by_thread);
	buckets_deinit(&timeline->by_lock);
	free(timeline);
}

struct id_list timeline_events(const struct timeline *timeline, uint32_t thread)
{
	return buckets_get(&timeline->by_thread, thread);
}

size_t timeline_position(const struct timeline *timeline, uint32_t thread, uint64_t time_ns)
{
	return count_until(timeline->model->capture, timeline_events(timeline, thread),
			   event_start_ns, time_ns);
}

uint32_t timeline_at(const struct timeline *timeline, uint32_t thread, uint64_t time_ns)
{
	size_t position = timeline_position(timeline, thread, time_ns);
	uint32_t id = position ? timeline_events(timeline, thread).ids[position - 1] : 0;

	return event_end_ns(&timeline->model->capture->events.items[id]) > time_ns ? id : 0;
}

bool timeline_covers(const struct timeline *timeline, uint32_t thread, uint64_t time_ns)
{
	const struct capture_thread *row = &timeline->model->capture->threads.items[thread];

	return row->role != THREAD_SEEN && row->start_ns <= time_ns && time_ns < row->end_ns;
}

uint32_t timeline_next_release(const struct timeline *timeline, uint32_t wait, uint64_t time_ns)
{
	const struct capture *capture = timeline->model->capture;
	struct id_list waits = buckets_get(&timeline->by_lock, lock_of(timeline->model, wait));
	size_t next = count_until(capture, waits, event_end_ns, time_ns);

	if (next == waits.count || event_end_ns(&capture->events.items[waits.ids[next]]) >
					   event_end_ns(&capture->events.items[wait]))
		return wait;
	return waits.ids[next];
}

uint32_t timeline_lock(const struct timeline *timeline, uint32_t wait)
{
	return lock_of(timeline->model, wait);
}

struct id_list timeline_releases(const struct timeline *timeline, uint32_t lock, uint64_t time_ns)
{
	struct id_list waits = buckets_get(&timeline->by_lock, lock);
	size_t past = count_until(timeline->model->capture, waits, event_end_ns, time_ns);

	return (struct id_list){ waits.ids + past, waits.count - past };
}
