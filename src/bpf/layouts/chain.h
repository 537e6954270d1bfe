/*
 * An interpreter whose frames form a chain, described by tables of loads. Each load fills one row
 * of an array of words, from an address that an earlier word holds. All else is a word's index.
 */
#pragma once

#include <linux/types.h>

#define CHAIN_LOADS 8
#define CHAIN_ROW_WORDS 12
#define CHAIN_WORDS 128
#define CHAIN_KEY_WORDS 14
#define CHAIN_FACTS 8
#define CHAIN_MAX_FRAMES 256
#define CHAIN_PIECES 12
#define CHAIN_PIECE_WORDS 32

/* The word at `offset` in what a load has read. */
#define CHAIN_WORD(load, offset) (((load) + 1) * CHAIN_ROW_WORDS + (offset) / 8)
/* The word at `offset` in a piece of a copy. */
#define CHAIN_PIECE_WORD(piece, offset) (CHAIN_WORDS + (piece)*CHAIN_PIECE_WORDS + (offset) / 8)

/* The first row, which no load fills. */
enum {
	CHAIN_ZERO,
	CHAIN_ROOT,
	CHAIN_THREAD_POINTER,
	CHAIN_FRAME,
};

/* It gives zeros unless the word `test` has `value` in the bits of `mask`, or if `from` is 0. */
struct chain_load {
	__u8 from, size, test;
	__s32 offset;
	__u32 mask, value;
};

/* Memory that is copied when a function is first seen. One that is from CHAIN_ZERO is not. */
struct chain_piece {
	__u16 from, offset;
};

struct chain_layout {
	__u64 root;

	/* Once for each record. */
	struct chain_load thread_loads[CHAIN_LOADS];
	__u8 first;              /* the innermost frame */
	__u8 stack, stack_words; /* if the frames are an array: its start, and its length */
	__u8 facts[CHAIN_FACTS]; /* passed on to user space */

	/* Once for each frame. The next is `stride` bytes after the word `next`. */
	struct chain_load frame_loads[CHAIN_LOADS];
	__u8 next, stride;
	__u8 position;
	__u8 function[2];          /* the first of these that is not 0 */
	__u8 function_load;        /* from this load on, nothing but that word is needed */
	__u8 key[CHAIN_KEY_WORDS]; /* make the fingerprint. If all are 0, the frame is left out */

	/* Unless its size is 0: the innermost frame's instruction may be newer in a register. */
	__u8 instruction_size, frame_register, instruction_register;

	struct chain_piece pieces[CHAIN_PIECES];
};

struct chain_frame {
	__u64 function;    /* its lowest bit says which of the layout's two words it is from */
	__u32 fingerprint; /* tells the function from a later one at its address */
	__u32 position;
};

/* In a record, it ends after `count` frames. */
struct chain_context {
	__u64 facts[CHAIN_FACTS];
	__u32 count;
	__u16 unreadable; /* the chain broke off */
	__u16 too_deep;
	struct chain_frame frames[CHAIN_MAX_FRAMES]; /* innermost first */
	__u64 end;
	struct chain_frame taken; /* by the last step. Its function is 0 if there was none */
	__u64 words[CHAIN_WORDS];
};

/* Sent when a function is first seen, as it or its process may be gone a moment later. */
struct chain_copy {
	struct chain_frame frame;
	struct {
		__u64 address, size;
	} pieces[CHAIN_PIECES];
	__u64 words[CHAIN_PIECE_WORD(CHAIN_PIECES, 0)];
};
