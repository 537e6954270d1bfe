/* What goes into the unwinder, and what comes out. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/arch.h"
#include "base/frame_kind.h"
#include "symbols/lines.h"

enum {
	UNWIND_MAX_DEPTH = 1024
};

/* One code address. It stays valid until unwinder_trim(), so its address can serve as its key. */
struct frame {
	const char *name;
	const char *module;   /* the file's name without its directory, or "[kernel]" */
	const char *build_id; /* in hex, or "" */
	uint64_t address;     /* as the module's symbols count; 0 for a kernel frame */
	uint64_t function_offset;
	enum frame_kind kind;
	struct object *object; /* the unwinder's own */
};

/* A thread at one instant. */
struct user_snapshot {
	pid_t pid, tid;
	uint64_t time_ns;
	const uint64_t *regs; /* ARCH_REG_COUNT words */
	/* A copy of the memory from stack_address up. A page that could not be read is zeros. */
	const uint8_t *stack;
	uint64_t stack_address;
	size_t stack_size;
};

enum stack_end {
	STACK_WHOLE,     /* reached the thread's root */
	STACK_PAST_COPY, /* the next frame lies beyond the copied bytes */
	STACK_TOO_DEEP,
	STACK_NO_RULE, /* no mapping, no unwind rule, or one that gives nonsense */
};

/* Leaf first. Unless the stack is whole, the last frame is the marker "[truncated]". */
struct unwound {
	enum stack_end end;
	size_t depth;
	const struct frame *frames[UNWIND_MAX_DEPTH];
	uint64_t stack_pointers[UNWIND_MAX_DEPTH]; /* within each frame; 0 for a marker */
};
