#include "unwind/space.h"

#include <errno.h>

/* The kernel's default limit on mappings of every kind. */
#define MAX_MAPPINGS 65530

static void release_file(struct mapped_file *file)
{
	if (!file || --file->users)
		return;
	if (file->object)
		object_release(file->object);
	free(file->region.path);
	free(file);
}

static struct mapping share_mapping(struct mapping mapping)
{
	if (mapping.file)
		mapping.file->users++;
	return mapping;
}

struct space *space_share(struct space *space)
{
	if (space)
		space->users++;
	return space;
}

void space_release(struct space *space)
{
	if (!space || --space->users)
		return;
	vec_for_each(mapping, &space->mappings)
		release_file(mapping->file);
	vec_deinit(&space->mappings);
	free(space);
}

static struct space *make_private(struct space **space)
{
	if (*space && (*space)->users == 1)
		return *space;

	struct space *copy = xcalloc(1, sizeof(*copy));

	copy->users = 1;
	if (*space) {
		vec_for_each(mapping, &(*space)->mappings)
			vec_push(&copy->mappings, share_mapping(*mapping));
		(*space)->users--;
	}
	return *space = copy;
}

static size_t first_ending_after(const struct space *space, uint64_t address)
{
	return vec_upper_bound(&space->mappings, end, address);
}

const struct mapping *space_first_in(const struct space *space, uint64_t start, uint64_t end)
{
	if (!space)
		return NULL;

	size_t index = first_ending_after(space, start);

	if (index == space->mappings.count || space->mappings.items[index].start >= end)
		return NULL;
	return &space->mappings.items[index];
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	return space_first_in(space, address, address + 1);
}

static void insert_at(struct space *space, size_t index, struct mapping mapping)
{
	vec_reserve(&space->mappings, space->mappings.count + 1);

	struct mapping *slot = &space->mappings.items[index];

	memmove(slot + 1, slot, (space->mappings.count++ - index) * sizeof(*slot));
	*slot = mapping;
}

/* Makes `address` a boundary, and returns the index of the first mapping from there on. */
static size_t split_at(struct space *space, uint64_t address)
{
	size_t index = first_ending_after(space, address);

	if (index == space->mappings.count || space->mappings.items[index].start >= address)
		return index;

	struct mapping upper = share_mapping(space->mappings.items[index]);

	upper.start = space->mappings.items[index].end = address;
	insert_at(space, index + 1, upper);
	return index + 1;
}

void space_unmap(struct space **space, uint64_t start, uint64_t end)
{
	struct space *own = make_private(space);
	size_t first = split_at(own, start), last = split_at(own, end);
	struct mapping *items = own->mappings.items;

	if (first >= last)
		return;
	for (size_t i = first; i < last; i++)
		release_file(items[i].file);
	memmove(items + first, items + last, (own->mappings.count - last) * sizeof(*items));
	own->mappings.count -= last - first;
}

/* Shared anonymous memory has an inode too. */
static bool has_file(const struct map_region *region)
{
	if (!region->inode)
		return !strcmp(region->path, "[vdso]");
	return strcmp(region->path, "/dev/zero (deleted)") != 0;
}

/* Code that the kernel puts in a process, which must not pass for a JIT's. */
static bool is_kernel_page(const struct map_region *region)
{
	return !strncmp(region->path, "[uprobes", 8) || !strcmp(region->path, "[vsyscall]");
}

/* mprotect() reports a mapping anew. So does loading a library again, which may be a new build. */
static bool is_repeat(const struct mapping *mapping, const struct map_region *region)
{
	if (!mapping || mapping->end < region->end)
		return false;

	const struct mapped_file *file = mapping->file;

	if (!file || !has_file(region))
		return !file && !has_file(region);
	return file->region.inode == region->inode && file->region.device == region->device &&
	       mapped_file_offset(file, region->start) == region->offset &&
	       (!file->region.generation || file->region.generation == region->generation) &&
	       file->object && file->object->file && elf_file_is_unchanged(file->object->file);
}

struct mapped_file *space_map(struct space **space, const struct map_region *region,
			      uint64_t time_ns)
{
	const struct mapping *old = space_find(*space, region->start);
	struct mapping mapping = { .start = region->start, .end = region->end };

	if (is_repeat(old, region))
		return old->file;
	if (region->start >= region->end)
		return NULL;
	space_unmap(space, region->start, region->end);
	if ((*space)->mappings.count >= MAX_MAPPINGS || is_kernel_page(region))
		return NULL;
	if (has_file(region)) {
		mapping.file = xmalloc(sizeof(*mapping.file));
		*mapping.file = (struct mapped_file){ 1, *region, .mapped_ns = time_ns };
		mapping.file->region.path = xstrdup(region->path);
		if (!region->inode)
			mapping.file->region.offset = 0; /* the vDSO */
	}
	insert_at(*space, first_ending_after(*space, region->start), mapping);
	return mapping.file;
}

int region_list_read(region_list *regions, pid_t tid)
{
	_cleanup_(maps_close) struct maps_reader maps = maps_open(tid);

	if (!maps.file)
		return errno;
	maps.with_data = true;
	for (struct map_region region; maps_next(&maps, &region);) {
		region.path = xstrdup(region.path);
		vec_push(regions, { .region = region, .is_code = maps.is_code });
	}
	return 0;
}

void region_list_deinit(region_list *regions)
{
	vec_for_each(listed, regions)
		free(listed->region.path);
	vec_deinit(regions);
}

int space_read_proc(struct space **space, pid_t tid)
{
	_cleanup_(region_list_deinit) region_list regions = {};
	int code = region_list_read(&regions, tid);

	vec_for_each(listed, &regions)
		if (listed->is_code)
			space_map(space, &listed->region, 0);
	return code;
}
