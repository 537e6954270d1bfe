#include "unwind/rule.h"

#include <dwarf.h>
#include <string.h>

#include "base/units.h"

/* A frame pointer farther above the stack pointer than this is some other number. */
#define MAX_FRAME_BYTES (8 * MIB)
#define EXPRESSION_DEPTH 16
#define BIT(number) (1ULL << (number))

struct machine {
	const struct stack_copy *stack;
	const struct registers *registers;
	uint64_t cfa;
	enum step_result failure;
};

void registers_init(struct registers *registers, const uint64_t *regs)
{
	static const uint8_t index_of[REG_COUNT] = ARCH_DWARF_REGS;

	*registers = (struct registers){ .known = BIT(REG_COUNT) - 1, .pc = regs[ARCH_REG_PC] };
	for (int i = 0; i < REG_COUNT; i++)
		registers->values[i] = regs[index_of[i]];
}

static uint64_t fail(struct machine *machine, enum step_result failure)
{
	if (machine->failure == STEP_DONE)
		machine->failure = failure;
	return 0;
}

static uint64_t read_word(struct machine *machine, uint64_t address)
{
	const struct stack_copy *stack = machine->stack;
	uint64_t offset = address - stack->address, word;

	if (stack->size < sizeof(word) || offset > stack->size - sizeof(word))
		return fail(machine, offset < stack->size + MAX_FRAME_BYTES ? STEP_PAST_COPY
									    : STEP_NONSENSE);
	memcpy(&word, stack->bytes + offset, sizeof(word));
	return word;
}

uint64_t stack_copy_word(const struct stack_copy *stack, uint64_t address)
{
	return read_word(&(struct machine){ .stack = stack }, address);
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
	if (number >= REG_COUNT || !(machine->registers->known & BIT(number)))
		return fail(machine, STEP_NONSENSE);
	return machine->registers->values[number];
}

/* The operations that take nothing from the expression's stack. */
static bool produce(struct machine *machine, const Dwarf_Op *op, uint64_t *value)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		*value = read_register(machine, op->atom - DW_OP_breg0) + op->number;
	else if (op->atom == DW_OP_bregx)
		*value = read_register(machine, op->number) + op->number2;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = machine->cfa;
	else
		return false;
	return true;
}

static uint64_t combine(struct machine *machine, uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_drop:
		return a;
	default:
		return fail(machine, STEP_NONSENSE);
	}
}

/* Branches are refused, so an expression always ends. Compilers put none in unwind tables. */
static uint64_t evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
	uint64_t values[EXPRESSION_DEPTH];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth == EXPRESSION_DEPTH)
			return fail(machine, STEP_NONSENSE);
		if (produce(machine, op, &values[depth])) {
			depth++;
			continue;
		}
		if (!depth)
			return fail(machine, STEP_NONSENSE);

		uint64_t *top = &values[depth - 1];

		if (op->atom == DW_OP_deref) {
			*top = read_word(machine, *top);
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_dup) {
			values[depth++] = *top;
		} else if (depth >= 2) {
			top[-1] = combine(machine, op->atom, top[-1], *top);
			depth--;
		} else {
			return fail(machine, STEP_NONSENSE);
		}
	}
	return depth ? values[depth - 1] : fail(machine, STEP_NONSENSE);
}

static inline uint64_t follow(struct machine *machine, const struct recipe *recipe)
{
	switch (recipe->kind) {
	case RECIPE_AT_CFA:
		return read_word(machine, machine->cfa + recipe->offset);
	case RECIPE_REGISTER:
		return read_register(machine, recipe->base) + recipe->offset;
	case RECIPE_AT_EXPRESSION:
		return read_word(machine, evaluate(machine, recipe->ops, recipe->op_count));
	default:
		return evaluate(machine, recipe->ops, recipe->op_count);
	}
}

static uint64_t without_signature(uint64_t pointer)
{
#ifdef ARCH_ARM64
	/* XPACLRI, which is a no-op where there is no pointer authentication. */
	register uint64_t link __asm__("x30") = pointer;

	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return pointer;
#endif
}

static enum step_result step_by_frame_pointer(struct machine *machine, struct registers *registers)
{
	uint64_t fp = read_register(machine, REG_FP);

	if (machine->failure || fp % 8 || fp - registers->values[REG_SP] > MAX_FRAME_BYTES)
		return STEP_NONSENSE;
	registers->values[REG_FP] = read_word(machine, fp);
	registers->pc = without_signature(read_word(machine, fp + 8));
	registers->values[REG_SP] = fp + 16;
	registers->known = BIT(REG_FP) | BIT(REG_SP);
#ifdef ARCH_ARM64
	registers->sp_is_lower_bound = true;
#endif
	return machine->failure;
}

static uint64_t find_cfa(struct machine *machine, const struct rule *rule)
{
	if (!machine->registers->sp_is_lower_bound ||
	    (rule->cfa.kind == RECIPE_REGISTER && rule->cfa.base != REG_SP))
		return follow(machine, &rule->cfa);
	/* The frame pointer points at its saved self, whose distance from the CFA the rule has. */
	for (size_t i = 0; i < rule->recipe_count; i++)
		if (rule->recipes[i].target == REG_FP && rule->recipes[i].kind == RECIPE_AT_CFA)
			return read_register(machine, REG_FP) - rule->recipes[i].offset;
	return fail(machine, STEP_NONSENSE);
}

static enum step_result step_by_recipes(struct machine *machine, const struct rule *rule,
					struct registers *registers)
{
	enum step_result pc_failure = STEP_NONSENSE;
	uint64_t sp = registers->values[REG_SP], known = registers->known | BIT(REG_SP);
	uint64_t values[REG_COUNT + 1];

	machine->cfa = find_cfa(machine, rule);
	if (machine->failure)
		return machine->failure;
	for (size_t i = 0; i < rule->recipe_count; i++) {
		const struct recipe *recipe = &rule->recipes[i];

		machine->failure = STEP_DONE;
		values[i] = follow(machine, recipe);
		known = machine->failure ? known & ~BIT(recipe->target)
					 : known | BIT(recipe->target);
		if (recipe->target == rule->pc_register)
			pc_failure = machine->failure;
	}
	if (!(known & BIT(rule->pc_register)))
		return pc_failure;
	if (!(known & BIT(REG_SP)))
		return STEP_NONSENSE;
	registers->values[REG_SP] = machine->cfa;
	for (size_t i = 0; i < rule->recipe_count; i++)
		registers->values[rule->recipes[i].target] = values[i];
	registers->pc = without_signature(registers->values[rule->pc_register]);
	registers->sp_is_lower_bound = false;
	/* A signal handler may have had a stack of its own, and the return register is intact. */
	registers->known = rule->is_signal_frame ? known : known & ~BIT(rule->pc_register);
	return rule->is_signal_frame || registers->values[REG_SP] >= sp ? STEP_DONE : STEP_NONSENSE;
}

enum step_result rule_step(const struct rule *rule, const struct stack_copy *stack,
			   struct registers *registers)
{
	struct machine machine = { .stack = stack, .registers = registers };

	if (rule->kind == RULE_RECIPES)
		return step_by_recipes(&machine, rule, registers);
	return rule->kind == RULE_ROOT ? STEP_ROOT : step_by_frame_pointer(&machine, registers);
}
