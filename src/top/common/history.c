#include "top/common/history.h"

#include <sys/eventfd.h>

#include "base/lock.h"
#include "capture/pack.h"

struct entry {
	struct packed_capture packed;
	uint64_t start_ns, end_ns;
};

struct history {
	uint64_t keep_ns;
	size_t max_bytes;
	int fd;

	pthread_mutex_t mutex;
	VEC(struct entry) entries; /* oldest first */
	size_t bytes;
	struct history_state state;
};

struct error *history_create(uint64_t keep_ns, size_t max_bytes, struct history **out)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return error_from_errno("cannot make an eventfd");
	*out = xmalloc(sizeof(**out));
	**out = (struct history){ .keep_ns = keep_ns,
				  .max_bytes = max_bytes,
				  .fd = fd,
				  .mutex = PTHREAD_MUTEX_INITIALIZER,
				  .state.oldest = 1 };
	return NULL;
}

void history_destroy(struct history *history)
{
	vec_for_each(entry, &history->entries)
		free(entry->packed.bytes);
	vec_deinit(&history->entries);
	close(history->fd);
	free(history);
}

static void drop_oldest(struct history *history)
{
	struct entry *entries = history->entries.items;

	history->bytes -= entries->packed.size;
	free(entries->packed.bytes);
	memmove(entries, entries + 1, --history->entries.count * sizeof(*entries));
	history->state.oldest++;
}

struct error *history_add(struct history *history, const struct chunk *chunk)
{
	struct entry entry = { .start_ns = chunk->start_ns, .end_ns = chunk_end_ns(chunk) };

	TRY(capture_pack(chunk->capture, &entry.packed));

	HOLD(&history->mutex);

	vec_push(&history->entries, entry);
	history->bytes += entry.packed.size;
	history->state.newest++;
	vec_for_each(loss, &chunk->capture->losses)
		history->state.lost_events += loss->events;
	while (history->entries.count > 1 &&
	       (history->bytes > history->max_bytes ||
		history->entries.items[0].end_ns + history->keep_ns <= entry.end_ns))
		drop_oldest(history);
	eventfd_write(history->fd, 1);
	return NULL;
}

void history_set_phase(struct history *history, enum history_phase phase)
{
	HOLD(&history->mutex);

	history->state.phase = phase;
	eventfd_write(history->fd, 1);
}

int history_fd(const struct history *history)
{
	return history->fd;
}

struct history_state history_read_state(struct history *history)
{
	HOLD(&history->mutex);

	eventfd_read(history->fd, &(eventfd_t){ 0 });
	return history->state;
}

/* The copy has no bytes if the interval is not kept. The recorder waits for no more than this. */
static struct entry copy_entry(struct history *history, uint64_t number)
{
	HOLD(&history->mutex);

	if (number < history->state.oldest || number > history->state.newest)
		return (struct entry){};

	struct entry entry = history->entries.items[number - history->state.oldest];

	entry.packed.bytes =
		memcpy(xmalloc(entry.packed.size), entry.packed.bytes, entry.packed.size);
	return entry;
}

typedef VEC(struct chunk *) chunk_list;

static void chunk_list_deinit(chunk_list *chunks)
{
	vec_for_each(chunk, chunks)
		chunk_release(*chunk);
	vec_deinit(chunks);
}

struct error *history_load(struct history *history, uint64_t first, uint64_t last,
			   struct chunk **out)
{
	_cleanup_(chunk_list_deinit) chunk_list chunks = {};

	for (uint64_t number = first; number <= last; number++) {
		struct entry entry = copy_entry(history, number);
		_cleanup_free_ void *bytes = entry.packed.bytes;
		struct capture *capture;

		if (!bytes)
			continue;
		TRY(capture_unpack(&entry.packed, &capture));
		vec_push(&chunks, chunk_create(capture, entry.start_ns));
	}
	*out = NULL;
	return chunks.count ? chunks_join(chunks.items, chunks.count, out) : NULL;
}

void history_forget(struct history *history, uint64_t last)
{
	HOLD(&history->mutex);

	while (history->entries.count && history->state.oldest <= last)
		drop_oldest(history);
}
