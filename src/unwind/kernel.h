/* Names for kernel addresses, from /proc/kallsyms. */
#pragma once

#include <pthread.h>

#include "symbols/notes.h"
#include "unwind/frame.h"

struct kernel_symbol {
	uint64_t address;
	uint32_t name_offset;
	uint32_t role;
};

/* Zero-initialise it, and set `notes`. The file is read on first use. */
struct kernel_names {
	struct notes *notes;
	const char *path; /* NULL for the running kernel's */
	bool loaded;
	bool reading; /* `reader` owns the symbols and names until it is joined */
	pthread_t reader;
	VEC(struct kernel_symbol) symbols;
	VEC(char) names;
	struct map sites; /* by address */
	struct arena arena;
};

/* Starts reading the file on another thread. It takes some 60 ms, in which a ring would fill. */
void kernel_names_read_ahead(struct kernel_names *kernel);
void kernel_names_unwind(struct kernel_names *kernel, const uint64_t *addresses, size_t count,
			 struct unwound *out);
/* Frees the frames that were given out. */
void kernel_names_trim(struct kernel_names *kernel);
void kernel_names_deinit(struct kernel_names *kernel);
