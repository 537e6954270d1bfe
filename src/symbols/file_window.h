/*
 * Zeroed memory into which parts of a file are mapped, for tables too large to copy. If the file is
 * cut short meanwhile, what is gone reads as zeros.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

struct mapped_range {
	uint8_t *start;
	size_t size;
};

struct file_window {
	uint8_t *bytes;
	size_t size;
	VEC(struct mapped_range) mapped;
	struct file_window *next; /* of this thread, which alone may read it */
};

/* NULL if there is no room. */
struct file_window *file_window_create(size_t size);
void file_window_destroy(struct file_window *window);
/* `at` has the same place in its page as `offset`. The whole of each page is replaced. */
bool file_window_map(struct file_window *window, uint8_t *at, int fd, uint64_t offset, size_t size);
/* Drops the file's pages from our memory. They come back when they are read. */
void file_window_trim(const struct file_window *window);
