#include "trace/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "trace/loader.h"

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
	return NULL;
}

void ring_deinit(struct ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, ring->mapped_size);
}

void ring_read(struct ring *ring, record_handler *handler, void *context)
{
	const char *data = (const char *)ring->produced + getpagesize();
	unsigned long end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);

	for (unsigned long position = *ring->consumed; position < end;) {
		const char *entry = data + (position & (ring->size - 1));
		uint32_t length = __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);

		if (length & BPF_RINGBUF_BUSY_BIT)
			break;
		if (!(length & BPF_RINGBUF_DISCARD_BIT))
			handler(context, (const void *)(entry + BPF_RINGBUF_HDR_SZ));
		position += roundup((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ, 8);
		__atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
	}
}
