/* A JIT's list of its code: lines of "START SIZE NAME" in hex, later ones overriding earlier. */
#pragma once

#include "symbols/files.h"

enum {
	PERF_MAP_MAX_ENTRIES = 1 << 18,
	PERF_MAP_MAX_NAME = 512,
};

struct perf_map;

/* Takes the descriptor. */
struct perf_map *perf_map_create(int fd);
/*
 * Opens /tmp/perf-PID.map in the process's root, by its innermost pid. Returns NULL unless it is a
 * regular file of the process's user or of root, written since the process began.
 */
struct perf_map *perf_map_open(const struct file_owner *owner);
void perf_map_destroy(struct perf_map *map);
DEFINE_CLEANUP(struct perf_map *, perf_map_destroy)

/* Reads what has been added, or starts again if it was rewritten. False once it is deleted. */
bool perf_map_refresh(struct perf_map *map);
/* Whether the oldest entries have been left out, to stay within bounds. */
bool perf_map_overflowed(const struct perf_map *map);

/* The names stay in the file. */
struct perf_map_entry {
	uint64_t start, line_offset;
	uint32_t size;
	uint32_t tag; /* the caller's, at first 0 */
};

/* The entry is valid until the next refresh. */
struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address);
/* Free it. NULL if the file no longer says the same. */
char *perf_map_name(const struct perf_map *map, const struct perf_map_entry *entry);
void perf_map_clear_tags(struct perf_map *map);
