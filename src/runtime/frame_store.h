/*
 * The frames that runtimes make: interpreted functions and inlined ones. Like the unwinder's, each
 * stays at one address until the window ends. Zero-initialise it.
 */
#pragma once

#include "base/intern.h"
#include "unwind/frame.h"

struct frame_store {
	struct intern text, frames;
	struct map own;     /* the addresses of the frames */
	struct map memos;   /* for runtimes: what they made of an address before */
	struct arena arena; /* for what those point to */
};

/* Finds or makes the frame. It copies the text of `like`, and ignores its object. */
const struct frame *frame_store_get(struct frame_store *store, const struct frame *like,
				    const char *file, uint32_t line);
/* The frame of one line of an interpreted function. */
const struct frame *frame_store_interpreted(struct frame_store *store, const char *name,
					    const char *module, const char *file, uint32_t line);
/* False for a frame that is not from this store. */
bool frame_store_line(const struct frame_store *store, const struct frame *frame,
		      struct source_line *out);
/* Leaves it empty and ready for use. */
void frame_store_deinit(struct frame_store *store);
