#include "unwind/remap.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "base/units.h"
#include "host/memory.h"

enum {
	SAMPLE_BYTES = 256,
	/* A file's other mappings lie this near to the copy, in /proc's lines and in bytes. */
	MAX_LINES_BETWEEN = 4,
	MAX_GAP_BYTES = 2 * MIB,
};

static bool is_memory(const struct map_region *region)
{
	if (!region->inode)
		return region->path[0] != '[' || !strncmp(region->path, "[anon", 5);
	return pattern_list_matches(
		"/anon_hugepage* /memfd:* /dev/zero* /SYSV* */libhugetlbfs.tmp*", region->path);
}

/* Whether the middle of a range of memory holds the file's bytes. `offset` is that of `start`. */
static bool holds_file(pid_t tid, uint64_t start, uint64_t end, const struct elf_file *file,
		       uint64_t offset)
{
	uint8_t in_memory[SAMPLE_BYTES], in_file[SAMPLE_BYTES];
	size_t size = MIN(end - start, SAMPLE_BYTES), skipped = (end - start - size) / 2;

	return start < end && memory_read(tid, start + skipped, in_memory, size) == size &&
	       elf_file_read(file, offset + skipped, in_file, size) &&
	       !memcmp(in_memory, in_file, size) && memcmp(in_file, in_file + 1, size - 1) != 0;
}

bool remap_keeps_code(const struct space *space, const struct map_region *region, pid_t tid,
		      const char *executable)
{
	const struct mapping *old = space_first_in(space, region->start, region->end);

	if (!old || !old->file || !is_memory(region) || old->file->region.inode == region->inode)
		return false;
	/* A library may have been unloaded, which no event tells. The program never is. */
	if (executable && !strcmp(old->file->region.path, executable))
		return true;

	const struct object *object = old->file->object;
	uint64_t start = MAX(old->start, region->start);

	return object && object->file &&
	       holds_file(tid, start, MIN(old->end, region->end), object->file,
			  mapped_file_offset(old->file, start));
}

struct candidate {
	const struct map_region *copy, *neighbour;
	const struct elf_file *file; /* the neighbour's */
	pid_t tid;
};

/* The part of the copy that is the file's code, if the file is loaded with this bias. */
static bool find_code(const struct candidate *candidate, uint64_t bias, struct map_region *out)
{
	vec_for_each(segment, &candidate->file->segments) {
		uint64_t start = bias + segment->p_vaddr;

		*out = *candidate->neighbour;
		out->start = MAX(start, candidate->copy->start);
		out->end = MIN(start + segment->p_filesz, candidate->copy->end);
		out->offset = segment->p_offset + (out->start - start);
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    holds_file(candidate->tid, out->start, out->end, candidate->file, out->offset))
			return true;
	}
	return false;
}

/* Segments may share a page of the file, so each one that the neighbour may be is tried. */
static bool match(const struct candidate *candidate, struct map_region *out)
{
	const struct map_region *neighbour = candidate->neighbour;

	vec_for_each(segment, &candidate->file->segments)
		if (segment->p_type == PT_LOAD &&
		    segment->p_offset < neighbour->offset + (neighbour->end - neighbour->start) &&
		    segment->p_offset + segment->p_filesz > neighbour->offset &&
		    find_code(candidate,
			      neighbour->start - neighbour->offset + segment->p_offset -
				      segment->p_vaddr,
			      out))
			return true;
	return false;
}

/* The nearest mapping of a file in one direction, or NULL. */
static const struct map_region *find_neighbour(const region_list *regions, size_t index, int step)
{
	for (int lines = 0; lines <= MAX_LINES_BETWEEN && index + step < regions->count; lines++) {
		const struct map_region *from = &regions->items[index].region;
		const struct map_region *to = &regions->items[index += step].region;

		if ((step > 0 ? to->start - from->end : from->start - to->end) > MAX_GAP_BYTES)
			return NULL;
		if (to->inode && !is_memory(to))
			return to;
	}
	return NULL;
}

static bool restore(struct space **space, struct object_store *store,
		    const struct file_owner *owner, const struct map_region *copy,
		    const struct map_region *neighbour)
{
	if (!neighbour)
		return false;

	struct object *object = object_acquire(store, owner, neighbour, 0);
	const struct candidate candidate = { copy, neighbour, object->file, owner->tid };
	struct map_region code;
	struct mapped_file *file =
		object->file && match(&candidate, &code) ? space_map(space, &code, 0) : NULL;

	if (file && !file->object)
		file->object = object;
	else
		object_release(object);
	return file;
}

static bool has_code_in_memory(const struct space *space)
{
	vec_for_each(mapping, &space->mappings)
		if (!mapping->file || is_memory(&mapping->file->region))
			return true;
	return false;
}

void remap_restore_files(struct space **space, struct object_store *store,
			 const struct file_owner *owner)
{
	_cleanup_(region_list_deinit) region_list regions = {};

	if (!has_code_in_memory(*space) || region_list_read(&regions, owner->tid))
		return;
	for (size_t i = 0; i < regions.count; i++) {
		const struct map_region *copy = &regions.items[i].region;

		if (regions.items[i].is_code && is_memory(copy) &&
		    !restore(space, store, owner, copy, find_neighbour(&regions, i, -1)))
			restore(space, store, owner, copy, find_neighbour(&regions, i, 1));
	}
}
