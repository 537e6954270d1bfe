/* The functions of an interpreter that bpf/layouts/chain.h describes. */
#pragma once

#include "base/vec.h"
#include "runtime/runtime.h"

#define CHAIN_BUILT_IN "<internal>" /* the file of a function that is written in C */

enum {
	CHAIN_MAX_TEXT_BYTES = 4096
};

/* A process's memory: as it was copied with a function, and failing that as it is now. */
struct chain_memory {
	const struct chain_copy *copy;
	pid_t pid; /* 0 for the copy alone */
	bool missed;
};

/* It leaves zeros if it fails. */
bool chain_read(struct chain_memory *memory, uint64_t address, void *out, size_t size);
uint64_t chain_read_word(struct chain_memory *memory, uint64_t address);
/* NULL if it cannot be read, or is too long. The caller frees it. */
char *chain_read_text(struct chain_memory *memory, uint64_t address, uint64_t length);

/* From `position` on, up to the next of these, the code is of `line`. */
struct chain_line {
	uint32_t position, line;
};

struct chain_function {
	char *name, *file;
	const char *group; /* goes before the file's name in its frames' module; or NULL */
	bool hidden;       /* its frames are the interpreter's own business */
	uint32_t first_line, last_line;
	uint32_t origin; /* what the positions in `lines` count from */
	VEC(struct chain_line) lines;
};

struct chain_language {
	const char *loop;     /* the native function that runs the frames */
	const char *plumbing; /* patterns of the native functions between that and the program's */
	/* `words` are those of the frame's loads. What it cannot read, it leaves unset. */
	void (*describe)(const void *version, struct chain_memory *memory, const __u64 *words,
			 struct chain_function *out);
	uint32_t (*line)(const struct chain_function *function, uint32_t position);
};

/* Set the first three, and zero the rest. */
struct chain_functions {
	struct runtime_process *process;
	const struct chain_language *language;
	const void *version;
	struct map known;
	size_t bytes;
};

void chain_functions_take_copy(struct chain_functions *functions, const struct chain_copy *copy);
/* False if the function cannot be read. *out is NULL for one that is hidden. */
bool chain_functions_frame(struct chain_functions *functions, const struct chain_frame *frame,
			   const struct frame **out);
void chain_functions_deinit(struct chain_functions *functions);
