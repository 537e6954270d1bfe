/* The frames of generated code, one for each name. */
#pragma once

#include "base/intern.h"
#include "unwind/jit_source.h"

/* Zero-initialise it. */
struct jit_frames {
	struct intern raw_names;
	VEC(struct jit_function *) functions; /* by the number of the raw name */
	struct arena arena;
};

/* Shortens a name so that all tiers of a function merge. One of no known form is kept as it is. */
struct jit_name jit_name_parse(const char *raw, struct arena *arena);

/* Returns the function's number, or 0 if `raw` is NULL or there are too many. */
uint32_t jit_frames_add(struct jit_frames *frames, const char *raw);
/* Likewise for a name that needs no parsing. Each line of a function is a frame of its own. */
uint32_t jit_frames_add_line(struct jit_frames *frames, const struct jit_name *name,
			     const char *module);
/* For 0, the frame "[jit]". */
const struct frame *jit_frames_get(const struct jit_frames *frames, uint32_t number);
/* Leaves it empty and ready for use. */
void jit_frames_deinit(struct jit_frames *frames);

/* For a frame of kind FRAME_JIT: where its function begins, if the map said. Returns 0 or 1. */
size_t jit_source_line(const struct frame *frame, struct source_line *line);
