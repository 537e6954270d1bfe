#include "trace/map_feed.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/lock.h"
#include "base/units.h"
#include "base/vec.h"
#include "host/host.h"
#include "trace/loader.h"
#include "trace/map_changes.h"

/* An exec takes about 1 KiB. The rings together aim at the total, each within its bounds. */
#define RING_TOTAL_BYTES (2 * MIB)
#define RING_MIN_BYTES (64 * KIB)
#define RING_MAX_BYTES (256 * KIB)
#define MAX_SPILLED_BYTES (16 * MIB)
/* A fork, an exec, and the mappings of a program, the loader and the C library. */
#define PROGRAM_BYTES 512
#define MAX_RECORD_BYTES (PATH_MAX + 128)
/* A record is stamped a moment before it can be read. */
#define PUBLISH_DELAY_NS (20 * NS_PER_US)

struct ring {
	int fd;
	struct perf_event_mmap_page *control;
	uint64_t first_head; /* where it stood when it was first read */
};

struct map_feed {
	int epoll_fd;
	size_t page_size, ring_size;
	VEC(struct ring) rings;
	struct map_changes *changes; /* in place of the rings, where perf events are refused */
	VEC(struct map_event) queue;
	size_t taken; /* events at the front of the queue that have been given out */

	pthread_mutex_t lock;          /* for reading the rings, and for the rest */
	VEC(struct map_event) arrived; /* out of the rings, and not yet in the queue */
	size_t spilled_bytes;
	uint64_t drained_ns, next_order;
	uint8_t record[UINT16_MAX];
};

static struct error *open_ring(struct map_feed *feed, int cpu, enum map_wakeups wakeups)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = wakeups == WAKE_FOR_EACH_EVENT ? 1 : PROGRAM_BYTES,
	};
	_cleanup_close_ int fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 && (errno == ENODEV || (errno == EINVAL && feed->rings.count)))
		return NULL; /* offline, or a gap in the numbers */
	if (fd < 0)
		return perf_event_error(errno, "follow the mappings of processes");

	struct epoll_event interest = { .events = EPOLLIN };

	if (epoll_ctl(feed->epoll_fd, EPOLL_CTL_ADD, fd, &interest))
		return error_from_errno("cannot poll the mapping events of CPU %d", cpu);

	void *memory = mmap(NULL, feed->page_size + feed->ring_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_hint(error_from_errno("cannot map the mapping events of CPU %d", cpu),
				  "raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb");
	vec_push(&feed->rings, (struct ring){ .fd = take_fd(&fd), .control = memory });
	return NULL;
}

static void queue_change(void *context, struct map_event event)
{
	struct map_feed *feed = context;

	event.order = feed->next_order++;
	vec_push(&feed->arrived, event);
}

static struct error *open_changes(struct map_feed *feed)
{
	struct epoll_event interest = { .events = EPOLLIN };

	TRY(map_changes_create(queue_change, feed, &feed->changes));
	if (epoll_ctl(feed->epoll_fd, EPOLL_CTL_ADD, map_changes_fd(feed->changes), &interest))
		return error_from_errno("cannot poll the mapping events");
	return NULL;
}

struct error *map_feed_create(enum map_wakeups wakeups, struct map_feed **out)
{
	_cleanup_(map_feed_destroyp) struct map_feed *feed = xcalloc(1, sizeof(*feed));
	size_t online = sysconf(_SC_NPROCESSORS_ONLN);

	feed->page_size = sysconf(_SC_PAGESIZE);
	feed->ring_size = RING_MAX_BYTES;
	while (feed->ring_size > RING_MIN_BYTES && feed->ring_size * online > RING_TOTAL_BYTES)
		feed->ring_size /= 2;
	feed->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (feed->epoll_fd < 0)
		return error_from_errno("cannot create an epoll descriptor");
	if (host_perf_refusal())
		TRY(open_changes(feed));
	for (int cpu = 0, limit = host_cpu_limit(); cpu < limit && !feed->changes; cpu++)
		TRY(open_ring(feed, cpu, wakeups));
	*out = take_ptr(&feed);
	return NULL;
}

void map_feed_destroy(struct map_feed *feed)
{
	vec_for_each(ring, &feed->rings) {
		munmap(ring->control, feed->page_size + feed->ring_size);
		close(ring->fd);
	}
	vec_for_each(event, &feed->queue)
		free(event->region.path);
	vec_for_each(event, &feed->arrived)
		free(event->region.path);
	map_changes_destroyp(&feed->changes);
	vec_deinit(&feed->rings);
	vec_deinit(&feed->queue);
	vec_deinit(&feed->arrived);
	closep(&feed->epoll_fd);
	free(feed);
}

int map_feed_fd(const struct map_feed *feed)
{
	return feed->epoll_fd;
}

static bool parse_mmap(struct cursor *body, struct map_event *event)
{
	struct map_region *region = &event->region;

	event->kind = MAP_EVENT_MMAP;
	event->pid = (pid_t)cursor_u32(body);
	event->tid = (pid_t)cursor_u32(body);
	region->start = cursor_u64(body);
	region->end = region->start + cursor_u64(body);
	region->offset = cursor_u64(body);

	uint32_t major = cursor_u32(body);
	uint32_t minor = cursor_u32(body);

	region->device = makedev(major, minor);
	region->inode = cursor_u64(body);
	region->generation = (uint32_t)cursor_u64(body);
	cursor_take(body, 2 * sizeof(uint32_t)); /* protection and flags */

	const char *path = cursor_string(body);

	if (!path || !event->pid)
		return false;
	region->path = xstrdup(path);
	return true;
}

/* Returns whether the record is of interest. */
static bool parse_record(const struct perf_event_header *header, struct cursor *body,
			 struct map_event *event)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		return parse_mmap(body, event);
	case PERF_RECORD_COMM:
		event->kind = MAP_EVENT_EXEC;
		event->pid = event->tid = (pid_t)cursor_u32(body);
		return event->pid && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = header->type == PERF_RECORD_FORK ? MAP_EVENT_FORK : MAP_EVENT_EXIT;
		event->pid = (pid_t)cursor_u32(body);
		event->parent = (pid_t)cursor_u32(body);
		event->tid = (pid_t)cursor_u32(body);
		return event->pid > 0 && event->pid == event->tid;
	case PERF_RECORD_LOST:
		event->kind = MAP_EVENT_LOST;
		cursor_u64(body); /* the id of the perf event */
		event->lost = cursor_u64(body);
		return true;
	default:
		return false;
	}
}

static void copy_from_ring(const struct map_feed *feed, const struct ring *ring, uint64_t position,
			   void *out, size_t size)
{
	const uint8_t *data = (const uint8_t *)ring->control + feed->page_size;
	size_t offset = position & (feed->ring_size - 1);
	size_t before_wrap = size < feed->ring_size - offset ? size : feed->ring_size - offset;

	memcpy(out, data + offset, before_wrap);
	memcpy((uint8_t *)out + before_wrap, data, size - before_wrap);
}

/* Returns whether it may have overflowed. */
static bool drain_ring(struct map_feed *feed, const struct ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	uint64_t last_ns = 0;

	if (head == ring->control->data_tail)
		return false;
	for (uint64_t tail = ring->control->data_tail; tail < head; tail += header.size) {
		struct map_event event = { .order = feed->next_order++ };

		copy_from_ring(feed, ring, tail, &header, sizeof(header));
		if (header.size < sizeof(header) + sizeof(event.time_ns))
			break;

		size_t size = header.size - sizeof(header);
		struct cursor body = cursor_over(feed->record, size - sizeof(event.time_ns));

		copy_from_ring(feed, ring, tail + sizeof(header), feed->record, size);
		memcpy(&event.time_ns, feed->record + body.size, sizeof(event.time_ns));
		last_ns = event.time_ns;
		if (!parse_record(&header, &body, &event))
			continue;
		/*
		 * What overflowed before the first reading is not missed. Told this late, it
		 * would cast doubt on processes that have been watched since.
		 */
		if (event.kind != MAP_EVENT_LOST || tail > ring->first_head)
			vec_push(&feed->arrived, event);
	}

	/* The kernel tells of a loss only with its next record, which may be long in coming. */
	bool was_full = head - ring->control->data_tail + MAX_RECORD_BYTES > feed->ring_size;

	if (was_full)
		vec_push(&feed->arrived, (struct map_event){ MAP_EVENT_LOST, last_ns,
							     .order = feed->next_order++ });
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
	return was_full;
}

DEFINE_ORDER_THEN(compare_events, struct map_event, time_ns, order)

static void drain(struct map_feed *feed)
{
	HOLD(&feed->lock);
	bool is_first = !feed->drained_ns, overflowed = false;

	if (is_first)
		vec_for_each(ring, &feed->rings)
			ring->first_head =
				__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	feed->drained_ns = clock_ns(CLOCK_MONOTONIC) - PUBLISH_DELAY_NS;
	vec_for_each(ring, &feed->rings)
		overflowed |= drain_ring(feed, ring);
	/* Nobody is watched yet, so /proc can take the place of a history that has gaps. */
	while (is_first && overflowed && feed->arrived.count)
		free(feed->arrived.items[--feed->arrived.count].region.path);
	if (feed->changes)
		map_changes_read(feed->changes);
	if (!feed->arrived.count)
		return;
	vec_for_each(event, &feed->arrived)
		vec_push(&feed->queue, *event);
	vec_deinit(&feed->arrived);
	feed->spilled_bytes = 0;
	for (size_t i = 0; i < feed->taken; i++)
		free(feed->queue.items[i].region.path);
	feed->queue.count -= feed->taken;
	memmove(feed->queue.items, feed->queue.items + feed->taken,
		feed->queue.count * sizeof(*feed->queue.items));
	feed->taken = 0;
	vec_sort(&feed->queue, compare_events);
}

const struct map_event *map_feed_next(struct map_feed *feed, uint64_t time_ns)
{
	if (time_ns > feed->drained_ns)
		drain(feed);
	if (feed->taken == feed->queue.count || feed->queue.items[feed->taken].time_ns > time_ns)
		return NULL;
	return &feed->queue.items[feed->taken++];
}

const struct map_event *map_feed_pending(struct map_feed *feed, size_t *count)
{
	drain(feed);
	*count = feed->queue.count - feed->taken;
	return *count ? feed->queue.items + feed->taken : NULL;
}

void map_feed_spill(struct map_feed *feed)
{
	HOLD(&feed->lock);

	if (feed->changes)
		map_changes_spill(feed->changes);
	/* The first reading decides what to make of a history with gaps. */
	if (!feed->drained_ns)
		return;
	vec_for_each(ring, &feed->rings) {
		uint64_t fill = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) -
				ring->control->data_tail;

		if (fill < feed->ring_size / 8 || feed->spilled_bytes > MAX_SPILLED_BYTES)
			continue;
		feed->spilled_bytes += fill;
		drain_ring(feed, ring);
	}
}
