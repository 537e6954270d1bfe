/* The executable mappings of a process. Forks share a space until one of them changes it. */
#pragma once

#include "unwind/object.h"

/* A file as it was mapped once. The pieces of a split mapping share it, and so do forks. */
struct mapped_file {
	size_t users;
	struct map_region region;
	uint64_t mapped_ns;    /* 0 if that was before we looked */
	struct object *object; /* NULL until it is needed */
};

struct mapping {
	uint64_t start, end;
	struct mapped_file *file; /* NULL for anonymous memory, where JIT code lives */
};

/* NULL is an empty space. */
struct space {
	size_t users;
	VEC(struct mapping) mappings; /* in order of address */
};

struct space *space_share(struct space *space);
void space_release(struct space *space);

/* Replaces whatever the region overlaps. Returns its file, if it has one. */
struct mapped_file *space_map(struct space **space, const struct map_region *region,
			      uint64_t time_ns);
void space_unmap(struct space **space, uint64_t start, uint64_t end);
const struct mapping *space_find(const struct space *space, uint64_t address);
/* The lowest mapping that overlaps the range, or NULL. */
const struct mapping *space_first_in(const struct space *space, uint64_t start, uint64_t end);
/* Adds the mappings in /proc/TID/maps. Returns an errno value, or 0. */
int space_read_proc(struct space **space, pid_t tid);

struct listed_region {
	struct map_region region;
	bool is_code;
};

typedef VEC(struct listed_region) region_list;

/* Every line of /proc/TID/maps. Returns an errno value, or 0. */
int region_list_read(region_list *regions, pid_t tid);
void region_list_deinit(region_list *regions);

static inline uint64_t mapped_file_offset(const struct mapped_file *file, uint64_t address)
{
	return address - file->region.start + file->region.offset;
}
