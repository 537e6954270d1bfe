/* The code that a process has mapped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* One executable mapping, as /proc/PID/maps would show it. */
struct map_region {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;      /* 0 if no file is behind it */
	uint32_t generation; /* of the inode; 0 if unknown */
	char *path;
};

struct maps_reader {
	FILE *file; /* NULL, with errno set, if it could not be opened */
	char *line;
	size_t capacity;
	bool with_data; /* set it to get the mappings that are not executable too */
	bool is_code;   /* of the last one given */
};

struct maps_reader maps_open(pid_t tid);
/* Gives the next executable mapping, whose path is valid until the next call. */
bool maps_next(struct maps_reader *maps, struct map_region *region);
void maps_close(struct maps_reader *maps);
