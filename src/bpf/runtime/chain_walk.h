/* Follows a chain of frames as a chain_layout describes it. */
#pragma once

#include "bpf/runtime/walk.h"

/* Frames, with those that are left out, as a square: the verifier gets through that quickly. */
#define CHAIN_STEPS_ROOT 20
/* A register that is further than this from the frame's own instruction holds something else. */
#define CHAIN_MAX_JUMP_BYTES (1 << 16)

/* The mask tells the verifier what the layout's indexes cannot exceed. */
#define CHAIN_AT(words, index) ((words)[(index) & (CHAIN_WORDS - 1)])

/* False if it was to read and could not. */
WALK_INLINE bool chain_run_load(const struct chain_load *load, __u32 tid, __u64 *words, __u32 row)
{
	__u64 *out = &words[CHAIN_WORD(row, 0)];
	__u64 base = CHAIN_AT(words, load->from), size = load->size;

	for (int i = 0; i < CHAIN_ROW_WORDS; i++)
		out[i] = 0;
	if (!base || (CHAIN_AT(words, load->test) & load->mask) != load->value)
		return true;
	/* Or the compiler checks one copy of the size and uses another. */
	__asm__ volatile("" : "+r"(size));
	return size <= CHAIN_ROW_WORDS * sizeof(*out) &&
	       read_user(tid, out, size, base + load->offset);
}

/* 0 if there is no function. */
WALK_INLINE __u32 chain_fingerprint(const struct chain_layout *chain, const __u64 *words)
{
	__u64 hash = 0;

	for (int i = 0; i < CHAIN_KEY_WORDS; i++) {
		hash = (hash + CHAIN_AT(words, chain->key[i])) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash ? (__u32)hash | 1 : 0;
}

/* Before the thread's loads. */
WALK_INLINE void chain_begin(const struct chain_layout *chain, const struct stack_record *record,
			     struct chain_context *out)
{
	out->count = out->unreadable = out->too_deep = 0;
	out->words[CHAIN_ZERO] = 0;
	out->words[CHAIN_ROOT] = chain->root;
	out->words[CHAIN_THREAD_POINTER] = record->thread_pointer;
}

/* After them. Without an array, the end wraps round to the highest address. */
WALK_INLINE void chain_take_thread(const struct chain_layout *chain, struct chain_context *out)
{
	for (int i = 0; i < CHAIN_FACTS; i++)
		out->facts[i] = CHAIN_AT(out->words, chain->facts[i]);
	out->words[CHAIN_FRAME] = CHAIN_AT(out->words, chain->first);
	out->end = CHAIN_AT(out->words, chain->stack) +
		   CHAIN_AT(out->words, chain->stack_words) * sizeof(__u64) - 1;
	/* An array's last frame is a dummy. */
	out->end -= chain->stride;
}

WALK_INLINE bool chain_has_frame(const struct chain_context *context)
{
	return context->words[CHAIN_FRAME] && context->words[CHAIN_FRAME] < context->end;
}

/* After a frame's first load, which starts with its instruction. */
WALK_INLINE void chain_take_register(const struct chain_layout *chain,
				     const struct stack_record *record, __u64 *words)
{
	__u64 frame = chain->frame_register, newer = chain->instruction_register;

	__asm__ volatile("" : "+r"(frame), "+r"(newer));
	if (!chain->instruction_size || frame >= ARCH_REG_COUNT || newer >= ARCH_REG_COUNT ||
	    record->regs[frame] != words[CHAIN_FRAME])
		return;

	__u64 jump = record->regs[newer] - words[CHAIN_WORD(0, 0)] + CHAIN_MAX_JUMP_BYTES;

	if (jump < 2 * CHAIN_MAX_JUMP_BYTES && jump % chain->instruction_size == 0)
		words[CHAIN_WORD(0, 0)] = record->regs[newer];
}

/* After a frame's loads. False if there is no room for it. */
WALK_INLINE bool chain_take_frame(const struct chain_layout *chain, struct chain_context *out)
{
	__u64 *words = out->words, index = out->count;
	__u32 fingerprint = chain_fingerprint(chain, words);

	out->taken.function = 0;
	words[CHAIN_FRAME] = CHAIN_AT(words, chain->next) + chain->stride;
	if (!fingerprint)
		return true;
	__asm__ volatile("" : "+r"(index));
	if (index >= CHAIN_MAX_FRAMES)
		return false;
	out->taken = (struct chain_frame){
		CHAIN_AT(words, chain->function[0]) ?: CHAIN_AT(words, chain->function[1]) | 1,
		fingerprint,
		(__u32)CHAIN_AT(words, chain->position),
	};
	out->frames[index] = out->taken;
	out->count = index + 1;
	return true;
}

/* A piece that runs into an absent page ends before it. */
WALK_INLINE void chain_copy_piece(const struct chain_layout *chain, __u32 tid,
				  struct chain_copy *copy, __u32 piece)
{
	__u64 *out = &copy->words[CHAIN_PIECE_WORD(piece, 0)];
	__u64 from = chain->pieces[piece].from, size = CHAIN_PIECE_WORDS * sizeof(*out);

	__asm__ volatile("" : "+r"(from));
	copy->pieces[piece].size = 0;
	if (from >= CHAIN_PIECE_WORD(CHAIN_PIECES, 0))
		return;

	__u64 base = copy->words[from], address = base + chain->pieces[piece].offset;

	copy->pieces[piece].address = address;
	if (!read_user(tid, out, size, base ? address : ~0ULL)) {
		size = -address % STACK_PAGE_BYTES;
		__asm__ volatile("" : "+r"(size));
		if (!base || size > CHAIN_PIECE_WORDS * sizeof(*out) ||
		    !read_user(tid, out, size, address))
			return;
	}
	copy->pieces[piece].size = size;
}

WALK_INLINE __u32 chain_context_size(const struct chain_context *context)
{
	return __builtin_offsetof(struct chain_context, frames) +
	       context->count * sizeof(context->frames[0]);
}
