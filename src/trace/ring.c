#include "trace/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/lock.h"
#include "trace/loader.h"

enum {
	SPILL_ABOVE_PART = 8,
	/* A program is done with a record in microseconds, unless a hypervisor took its CPU. */
	MAX_BUSY_LOOKS = 1000,
};

/* Entries as they were in the ring. It is a mapping of its own, so that its memory goes back. */
struct ring_batch {
	struct ring_batch *later;
	unsigned long start, end;
	size_t mapped_size;
	char data[];
};

/* Adds `change` to the size of the backlogs that share this ring's limit, and returns that. */
static size_t count_backlog(const struct ring *ring, ssize_t change)
{
	return ring->backlogs_size
		       ? __atomic_add_fetch(ring->backlogs_size, change, __ATOMIC_RELAXED)
		       : 0;
}

struct error *ring_init(struct ring *ring, const struct bpf_map *map, size_t max_record_size)
{
	size_t page = getpagesize();

	/* The kernel repeats the data after its end, so a record that wraps is in one piece. */
	ring->size = bpf_map__max_entries(map);
	ring->mapped_size = page + ring->size +
			    MIN(roundup(max_record_size + BPF_RINGBUF_HDR_SZ, page), ring->size);

	void *consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (consumed == MAP_FAILED)
		return loader_error(errno, "map a BPF ring buffer");
	ring->consumed = consumed;

	void *produced =
		mmap(NULL, ring->mapped_size, PROT_READ, MAP_SHARED, bpf_map__fd(map), (off_t)page);

	if (produced == MAP_FAILED)
		return loader_error(errno, "map a BPF ring buffer");
	ring->produced = produced;
	ring->data = (const char *)produced + page;
	ring->position = ring->handled = *ring->consumed;
	ring->next = xmalloc(max_record_size);
	return NULL;
}

static void drop_first_batch(struct ring *ring)
{
	struct ring_batch *batch = ring->first;

	ring->first = batch->later;
	count_backlog(ring, -(ssize_t)batch->mapped_size);
	munmap(batch, batch->mapped_size);
}

void ring_deinit(struct ring *ring)
{
	while (ring->first)
		drop_first_batch(ring);
	free(ring->next);
	if (ring->consumed)
		munmap(ring->consumed, getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, ring->mapped_size);
}

static unsigned long ring_end(const struct ring *ring)
{
	return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

static const char *entry_at(const struct ring *ring, unsigned long position)
{
	return ring->data + (position & (ring->size - 1));
}

/* The length of its record, and the two flags. */
static uint32_t entry_word(const char *entry)
{
	return __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);
}

static size_t entry_size(uint32_t word)
{
	return roundup((word & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ, 8);
}

/*
 * Moves past one entry; false if it is still being written. The record is copied, so that a handler
 * that stalls holds no place in the ring.
 */
static bool take_entry(struct ring *ring)
{
	HOLD(&ring->lock);
	const struct ring_batch *batch = ring->first;
	const char *entry = batch ? batch->data + (ring->position - batch->start)
				  : entry_at(ring, ring->position);
	uint32_t word = entry_word(entry);

	if (word & BPF_RINGBUF_BUSY_BIT)
		return false;
	ring->position += entry_size(word);
	if (word & BPF_RINGBUF_DISCARD_BIT)
		ring->handled = ring->position;
	else
		memcpy(ring->next, entry + BPF_RINGBUF_HDR_SZ, word);
	if (!batch)
		__atomic_store_n(ring->consumed, ring->position, __ATOMIC_RELEASE);
	else if (ring->position == batch->end)
		drop_first_batch(ring);
	return true;
}

static bool has_next(const struct ring *ring)
{
	return ring->handled != ring->position;
}

/* Fills `next`, unless the ring has no record before `end`. False if one is still being written. */
static bool look_ahead(struct ring *ring, unsigned long end)
{
	for (int looks = 0; !has_next(ring) && ring->position < end;)
		if (!take_entry(ring) && ++looks == MAX_BUSY_LOOKS)
			return false;
	return true;
}

static void handle_next(struct ring *ring, record_handler *handler, void *context)
{
	ring->handled = ring->position;
	handler(context, ring->next);
}

void ring_read(struct ring *ring, record_handler *handler, void *context)
{
	for (unsigned long end = ring_end(ring); look_ahead(ring, end) && has_next(ring);)
		handle_next(ring, handler, context);
}

/*
 * A record that was there at the call may follow from one that came into another ring just after we
 * looked at that. So the rings' ends are read twice: the first say what is due, and the second what
 * may have to come before it.
 */
void rings_read_merged(struct ring *rings, size_t count, record_handler *handler, void *context)
{
	unsigned long due[MAX_STACK_RINGS], ends[MAX_STACK_RINGS];

	for (size_t i = 0; i < count; i++)
		due[i] = ring_end(&rings[i]);
	for (size_t i = 0; i < count; i++)
		ends[i] = ring_end(&rings[i]);
	for (;;) {
		struct ring *oldest = NULL;
		bool any_due = false;

		for (size_t i = 0; i < count; i++) {
			struct ring *ring = &rings[i];

			if (!look_ahead(ring, ends[i]))
				return;
			any_due |= ring->handled < due[i];
			if (has_next(ring) &&
			    (!oldest || ring->next->sent_ns < oldest->next->sent_ns))
				oldest = ring;
		}
		if (!any_due || !oldest)
			return;
		handle_next(oldest, handler, context);
	}
}

void ring_spill(struct ring *ring)
{
	HOLD(&ring->lock);
	const unsigned long start = *ring->consumed, end = ring_end(ring);
	const size_t mapped_size = sizeof(struct ring_batch) + (end - start);

	if (end - start < ring->size / SPILL_ABOVE_PART ||
	    end - (ring->first ? ring->first->start : start) > RING_BACKLOG_FACTOR * ring->size ||
	    count_backlog(ring, 0) + mapped_size > MAX_BACKLOGS_SIZE ||
	    entry_word(entry_at(ring, start)) & BPF_RINGBUF_BUSY_BIT)
		return;

	struct ring_batch *batch = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (batch == MAP_FAILED)
		return;
	count_backlog(ring, (ssize_t)mapped_size);
	*batch = (struct ring_batch){ .start = start, .end = start, .mapped_size = mapped_size };
	while (batch->end < end) {
		const char *entry = entry_at(ring, batch->end);
		uint32_t word = entry_word(entry);

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		memcpy(batch->data + (batch->end - start), entry, entry_size(word));
		batch->end += entry_size(word);
	}
	*(ring->first ? &ring->last->later : &ring->first) = batch;
	ring->last = batch;
	__atomic_store_n(ring->consumed, batch->end, __ATOMIC_RELEASE);
}
