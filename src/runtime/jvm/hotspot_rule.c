#include "runtime/jvm/hotspot_rule.h"

#include "host/memory.h"

#define NO_REGISTER REG_COUNT /* a rule that needs it ends the walk */

#define CALL_SP_BELOW_FP 16

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define RET "\xc3"
#define MOV_RBP_RSP "\x48\x8b\xec"
#define SUB_RSP_8_BITS "\x48\x83\xec"
#define SUB_RSP_32_BITS "\x48\x81\xec"
#define SUB_RSP_32_BITS_LENGTH 7
#define STORE_RBP_8_BITS "\x48\x89\x6c\x24"
#define STORE_RBP_32_BITS "\x48\x89\xac\x24"

#define STARTS_WITH(bytes, instruction) (!memcmp(bytes, instruction, sizeof(instruction) - 1))

/* How many of the words at the top of a frame have been saved. */
enum saved {
	SAVED_RETURN = 1,
	SAVED_FP,
	SAVED_SP, /* the interpreter's arguments lie between its frame and a compiled caller's */
};

static struct rule rule_of(uint8_t base, uint32_t bytes, enum saved saved)
{
	static const struct recipe words[] = {
		{ .kind = RECIPE_AT_CFA, .target = REG_RETURN, .offset = -8 },
		{ .kind = RECIPE_AT_CFA, .target = REG_FP, .offset = -16 },
		{ .kind = RECIPE_AT_CFA, .target = REG_SP, .offset = -24 },
	};

	return (struct rule){
		.kind = RULE_RECIPES,
		.pc_register = REG_RETURN,
		.cfa = { .kind = RECIPE_REGISTER, .base = base, .offset = (int32_t)bytes },
		.recipes = words,
		.recipe_count = saved,
	};
}

/* Between methods it may be an outer one's. A frame that is in a call has noted its stack pointer.
 */
bool hotspot_interpreter_has_frame(const struct hotspot *hotspot, const struct registers *registers,
				   const struct stack_copy *stack)
{
	uint64_t fp = registers->values[REG_FP];

	return registers->values[REG_SP] <= fp - hotspot->bytecode_below_fp - 8 &&
	       !stack_copy_word(stack, fp - CALL_SP_BELOW_FP);
}

struct rule hotspot_interpreter_rule(void)
{
	return rule_of(REG_FP, 16, SAVED_SP);
}

struct rule hotspot_rule_at_call(const struct hotspot_blob *blob)
{
	/* The callers of a virtual thread's frames may still lie on the heap. */
	if (strstr(blob->name, "continuation") || !strcmp(blob->name, "Interpreter"))
		return rule_of(NO_REGISTER, 0, SAVED_RETURN);
	return blob->frame_bytes ? rule_of(REG_SP, blob->frame_bytes, SAVED_FP)
				 : (struct rule){ .kind = RULE_FRAME_POINTER };
}

static bool has_only_pushed_rbp(const uint8_t *next)
{
	bool allocates = STARTS_WITH(next, SUB_RSP_8_BITS) || STARTS_WITH(next, SUB_RSP_32_BITS);

	return (STARTS_WITH(next - 1, PUSH_RBP) && (allocates || STARTS_WITH(next, MOV_RBP_RSP))) ||
	       (STARTS_WITH(next - 3, MOV_RBP_RSP) && allocates);
}

static bool has_yet_to_store_rbp(const uint8_t *next)
{
	return STARTS_WITH(next - SUB_RSP_32_BITS_LENGTH, SUB_RSP_32_BITS) &&
	       (STARTS_WITH(next, STORE_RBP_8_BITS) || STARTS_WITH(next, STORE_RBP_32_BITS));
}

struct rule hotspot_rule_at_interrupt(const struct hotspot_blob *blob, pid_t tid,
				      const struct registers *registers)
{
	uint8_t code[16] = {};
	const uint8_t *next = code + sizeof(code) / 2;
	/* Frames are aligned to 16 bytes, which a return address alone is not. */
	bool frameless = registers->values[REG_SP] % 16;

	/* Adapters, and the stubs that save registers, move the stack pointer in many steps. */
	if (!blob->method && (blob->frame_bytes || strstr(blob->name, "adapters") ||
			      !strcmp(blob->name, "Interpreter")))
		return rule_of(NO_REGISTER, 0, SAVED_RETURN);
	memory_read(tid, registers->pc - sizeof(code) / 2, code, sizeof(code));
	if (frameless && (blob->method || !strcmp(blob->name, "vtable chunks") ||
			  STARTS_WITH(next, PUSH_RBP) || STARTS_WITH(next, RET)))
		return rule_of(REG_SP, 8, SAVED_RETURN);
	if (has_only_pushed_rbp(next) || (blob->method && STARTS_WITH(next, POP_RBP)))
		return rule_of(REG_SP, 16, SAVED_FP);
	if (blob->method && has_yet_to_store_rbp(next))
		return rule_of(REG_SP, blob->frame_bytes, SAVED_RETURN);
	return hotspot_rule_at_call(blob);
}
