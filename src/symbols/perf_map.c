#include "symbols/perf_map.h"

#include <ctype.h>

#include "base/map.h"
#include "base/units.h"
#include "base/vec.h"

#define MAX_BYTES_PER_REFRESH (64 * MIB)
#define MAX_CODE_BYTES (16 * MIB)
#define MAX_LINKS (2UL * PERF_MAP_MAX_ENTRIES)
#define BUCKET_SHIFT 13

/* One entry in the list of one bucket of addresses. Lists run from newest to oldest. */
struct link {
	uint32_t entry;
	uint32_t next; /* its index plus one, or 0 */
};

struct perf_map {
	int fd;
	uint64_t consumed, modified_ns, size;
	bool inside_line; /* at `consumed`, in a line that is too long or whose start was skipped */
	bool overflowed;
	VEC(struct perf_map_entry) entries;
	VEC(struct link) links;
	struct map buckets;
	/* The bytes before `consumed`, which tell a file that grew from one that was rewritten. */
	char tail[256];
};

struct perf_map *perf_map_create(int fd)
{
	struct perf_map *map = xcalloc(1, sizeof(*map));

	map->fd = fd;
	return map;
}

void perf_map_destroy(struct perf_map *map)
{
	closep(&map->fd);
	vec_deinit(&map->entries);
	vec_deinit(&map->links);
	map_deinit(&map->buckets);
	free(map);
}

/* The last number on a line of /proc/PID/status, or -1. */
static long last_number(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	if (!at)
		return -1;
	for (at += 1 + strcspn(at + 1, "\n"); isdigit((unsigned char)at[-1]);)
		at--;
	return strtol(at, NULL, 10);
}

/* On CLOCK_REALTIME, or 0. */
static uint64_t start_time_ns(pid_t pid)
{
	char line[1024];

	file_read_proc(pid, "stat", line, sizeof(line));

	const char *at = strrchr(line, ')');

	for (int field = 2; at && field < 22; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

struct perf_map *perf_map_open(const struct file_owner *owner)
{
	char facts[8192];
	struct stat status;

	if (!file_read_proc(owner->tid, "status", facts, sizeof(facts)))
		return NULL;

	long inner_pid = last_number(facts, "\nNStgid:");
	_cleanup_free_ char *path =
		xasprintf("/tmp/perf-%ld.map", inner_pid > 0 ? inner_pid : owner->pid);
	_cleanup_close_ int root = file_hold_root(owner->tid);
	_cleanup_close_ int held =
		root < 0 ? -1 : file_hold_in_root(root, path, LINKS_IN_FOLDERS, &status);

	/* Anyone may write in /tmp, and runtimes leave their maps behind for the pid's next user.
	 */
	if (held < 0 || status.st_nlink != 1 ||
	    (status.st_uid && status.st_uid != last_number(facts, "\nUid:")) ||
	    file_modified_ns(&status) + 20 * NS_PER_MS < start_time_ns(owner->pid))
		return NULL;

	int fd = file_open_held(held);

	return fd < 0 ? NULL : perf_map_create(fd);
}

/* Returns the name, or NULL if the line is malformed. */
static const char *parse_line(const char *line, struct perf_map_entry *entry)
{
	char *at;

	if (!isxdigit((unsigned char)line[0]))
		return NULL;
	entry->start = strtoull(line, &at, 16);
	if (*at != ' ')
		return NULL;

	uint64_t size = strtoull(at, &at, 16);

	entry->size = size;
	if (*at != ' ' || !at[1] || !size || size > MAX_CODE_BYTES || entry->start + size < size)
		return NULL;
	return at + 1;
}

static void link_entry(struct perf_map *map, uint32_t index)
{
	const struct perf_map_entry *entry = &map->entries.items[index];
	uint64_t last = (entry->start + entry->size - 1) >> BUCKET_SHIFT;

	for (uint64_t bucket = entry->start >> BUCKET_SHIFT; bucket <= last; bucket++) {
		struct map_entry *head = map_insert(&map->buckets, bucket);

		vec_push(&map->links, (struct link){ index, head->value });
		head->value = map->links.count;
	}
}

static void keep_newest(struct perf_map *map, size_t count)
{
	if (count)
		memmove(map->entries.items, map->entries.items + map->entries.count - count,
			count * sizeof(*map->entries.items));
	map->entries.count = count;
	map->links.count = 0;
	map_deinit(&map->buckets);
	for (size_t i = 0; i < count; i++)
		link_entry(map, i);
}

static void add_line(struct perf_map *map, const char *line, uint64_t offset)
{
	struct perf_map_entry entry = { .line_offset = offset };

	if (!parse_line(line, &entry))
		return;
	if (map->entries.count >= PERF_MAP_MAX_ENTRIES || map->links.count >= MAX_LINKS ||
	    map->buckets.count >= PERF_MAP_MAX_ENTRIES / 2) {
		map->overflowed = true;
		keep_newest(map, map->entries.count / 2);
	}
	vec_push(&map->entries, entry);
	link_entry(map, map->entries.count - 1);
}

/* Returns how many bytes it used. An unfinished last line waits for its end. */
static size_t add_lines(struct perf_map *map, char *chunk, size_t size, bool is_full)
{
	char *line = chunk;

	for (char *end; (end = memchr(line, '\n', chunk + size - line)); line = end + 1) {
		*end = '\0';
		if (!map->inside_line)
			add_line(map, line, map->consumed + (line - chunk));
		map->inside_line = false;
	}
	if (line > chunk || !is_full)
		return line - chunk;
	map->inside_line = true;
	return size;
}

static void read_tail(const struct perf_map *map, char *tail)
{
	size_t size = map->consumed < sizeof(map->tail) ? map->consumed : sizeof(map->tail);

	memset(tail, 0, sizeof(map->tail));
	if (pread(map->fd, tail, size, (off_t)(map->consumed - size)) < 0)
		tail[0] = '\0';
}

static void read_new_lines(struct perf_map *map)
{
	/* Each line may make work for many buckets, so time is bounded as well as bytes. */
	uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + NS_PER_S;
	char chunk[16 * KIB];

	if (map->size - map->consumed > MAX_BYTES_PER_REFRESH) {
		/* What is skipped may override what we have. */
		keep_newest(map, 0);
		map->consumed = map->size - MAX_BYTES_PER_REFRESH;
		map->inside_line = map->overflowed = true;
	}
	for (size_t used = 1; used && map->consumed < map->size; map->consumed += used) {
		if (clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns) {
			map->modified_ns = 0; /* The next refresh goes on. */
			return;
		}

		ssize_t got = pread(map->fd, chunk, sizeof(chunk), (off_t)map->consumed);

		used = got > 0 ? add_lines(map, chunk, got, got == sizeof(chunk)) : 0;
	}
}

bool perf_map_refresh(struct perf_map *map)
{
	char tail[sizeof(map->tail)];
	struct stat status;

	if (fstat(map->fd, &status))
		return false;
	if ((uint64_t)status.st_size == map->size && file_modified_ns(&status) == map->modified_ns)
		return status.st_nlink;
	map->size = status.st_size;
	map->modified_ns = file_modified_ns(&status);
	read_tail(map, tail);
	if (map->size < map->consumed || memcmp(tail, map->tail, sizeof(tail)) != 0) {
		keep_newest(map, 0);
		map->consumed = 0;
		map->inside_line = false;
	}
	read_new_lines(map);
	read_tail(map, map->tail);
	return status.st_nlink;
}

bool perf_map_overflowed(const struct perf_map *map)
{
	return map->overflowed;
}

struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address)
{
	for (uint32_t number = map_value(&map->buckets, address >> BUCKET_SHIFT); number;) {
		const struct link *link = &map->links.items[number - 1];
		struct perf_map_entry *entry = &map->entries.items[link->entry];

		if (address - entry->start < entry->size)
			return entry;
		number = link->next;
	}
	return NULL;
}

char *perf_map_name(const struct perf_map *map, const struct perf_map_entry *entry)
{
	char line[PERF_MAP_MAX_NAME + 64] = "";
	struct perf_map_entry again;

	if (pread(map->fd, line, sizeof(line) - 1, (off_t)entry->line_offset) <= 0)
		return NULL;
	line[strcspn(line, "\r\n")] = '\0';

	const char *name = parse_line(line, &again);

	if (!name || again.start != entry->start || again.size != entry->size)
		return NULL;
	return xstrndup(name, PERF_MAP_MAX_NAME);
}

void perf_map_clear_tags(struct perf_map *map)
{
	vec_for_each(entry, &map->entries)
		entry->tag = 0;
}
