/* What one x86-64 instruction does to the stack pointer, the frame pointer and the flow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum effect_kind {
	EFFECT_NONE,
	EFFECT_PUSH, /* of `reg` */
	EFFECT_POP,
	EFFECT_ADD_TO_SP,  /* `amount` */
	EFFECT_SP_FROM_FP, /* plus `amount` */
	EFFECT_FP_FROM_SP,
	EFFECT_LEAVE,
	EFFECT_LOSE_SP, /* it gets a value that only running the code would tell */
	EFFECT_LOSE_FP,
	EFFECT_CALL,
	EFFECT_BRANCH, /* to `target`, or on to the next */
	EFFECT_JUMP,
	EFFECT_RETURN, /* or a tail call into another file */
	EFFECT_STOP,   /* a trap, or a jump to a computed place */
};

struct stack_effect {
	uint64_t target;
	int32_t amount;
	uint8_t kind, size;
	uint8_t reg; /* DWARF's number if callees must preserve it, else 0 */
};

struct effect_decoder {
	size_t handle;
	struct cs_insn *decoded;
};

bool effect_decoder_init(struct effect_decoder *decoder);
void effect_decoder_deinit(struct effect_decoder *decoder);
/* What is no instruction gives EFFECT_STOP. */
struct stack_effect effect_decode(struct effect_decoder *decoder, const uint8_t *code, size_t size,
				  uint64_t address);
