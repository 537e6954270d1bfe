/* The frames of generated code, one for each name, and what a walk asks and learns of such code. */
#pragma once

#include "base/intern.h"
#include "unwind/rule.h"
#include "unwind/unwinder.h"

enum {
	JIT_MAX_FRAMES = 64
};

/* Zero-initialise it. */
struct jit_frames {
	struct intern raw_names;
	VEC(struct jit_function *) functions; /* by the number of the raw name */
	struct arena arena;
};

/* One frame in the course of a walk. */
struct jit_query {
	uint64_t address, time_ns;
	const struct registers *registers;
	const struct stack_copy *stack;
	bool is_exact; /* if not, `address` is just before a return address */
};

struct jit_code {
	size_t count;
	const struct frame *frames[JIT_MAX_FRAMES]; /* each but the last was inlined in the next */
	struct rule rule;
	bool has_generated_caller; /* so one in a file would be a stale word of the stack */
};

/* Returns the function's number, or 0 if `raw` is NULL or there are too many. */
uint32_t jit_frames_add(struct jit_frames *frames, const char *raw);
/* For 0, the frame "[jit]". */
const struct frame *jit_frames_get(const struct jit_frames *frames, uint32_t number);
/* Leaves it empty and ready for use. */
void jit_frames_deinit(struct jit_frames *frames);

/* For a frame of kind FRAME_JIT: where its function begins, if the map said. Returns 0 or 1. */
size_t jit_source_line(const struct frame *frame, struct source_line *line);
