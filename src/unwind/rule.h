/* How to get from a frame's registers to its caller's. Registers have their DWARF numbers. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/arch.h"

#ifdef ARCH_X86_64
enum {
	REG_RESULT = 0,
	REG_FP = 6,
	REG_SP = 7,
	REG_RETURN = 16,
	REG_COUNT = 17,
};
#else
enum {
	REG_RESULT = 0,
	REG_FP = 29,
	REG_RETURN = 30,
	REG_SP = 31,
	REG_COUNT = 32,
};
#endif
/* Where a rule may put the caller's pc if that is not its return register, as in a signal frame. */
#define REG_PC REG_COUNT

enum recipe_kind {
	RECIPE_AT_CFA,   /* in memory at the frame's canonical address plus `offset` */
	RECIPE_REGISTER, /* the register `base` plus `offset` */
	RECIPE_AT_EXPRESSION,
	RECIPE_EXPRESSION,
};

/* Where one value is found. */
struct recipe {
	uint8_t kind, target, base, op_count;
	int32_t offset;
	const Dwarf_Op *ops;
};

enum rule_kind {
	RULE_FRAME_POINTER, /* nothing better is known */
	RULE_RECIPES,
	RULE_ROOT,
};

struct rule {
	uint8_t kind;
	uint8_t pc_register; /* holds the caller's pc once the recipes are applied */
	uint8_t recipe_count;
	bool is_signal_frame; /* the caller was interrupted, so its pc is no return address */
	bool starts_threads;  /* a result of 0 here means a new thread, which has no caller */
	struct recipe cfa;
	const struct recipe *recipes; /* registers without one keep their values */
};

struct registers {
	uint64_t values[REG_COUNT + 1];
	uint64_t known; /* a bit for each value */
	uint64_t pc;
	bool sp_is_lower_bound; /* on arm64, after following a frame pointer */
};

struct stack_copy {
	const uint8_t *bytes;
	uint64_t address;
	size_t size;
};

enum step_result {
	STEP_DONE,
	STEP_ROOT,
	STEP_PAST_COPY,
	STEP_NONSENSE,
};

/* 0 if the copy does not hold it. */
uint64_t stack_copy_word(const struct stack_copy *stack, uint64_t address);
/* From the kernel's order of registers. */
void registers_init(struct registers *registers, const uint64_t *regs);
/* Replaces the registers with the caller's. */
enum step_result rule_step(const struct rule *rule, const struct stack_copy *stack,
			   struct registers *registers);
