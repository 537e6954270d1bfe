#include "unwind/stack_effect.h"

#include <capstone/capstone.h>

#include "base/alloc.h"

bool effect_decoder_init(struct effect_decoder *decoder)
{
	*decoder = (struct effect_decoder){};
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle))
		return false;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = cs_malloc(decoder->handle);
	return decoder->decoded;
}

void effect_decoder_deinit(struct effect_decoder *decoder)
{
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
}

static bool is_register(const cs_x86_op *operand, x86_reg reg)
{
	return operand->type == X86_OP_REG && operand->reg == reg;
}

static uint8_t preserved_number(const cs_x86_op *operand)
{
	static const x86_reg preserved[] = {
		[3] = X86_REG_RBX,  [6] = X86_REG_RBP,  [12] = X86_REG_R12,
		[13] = X86_REG_R13, [14] = X86_REG_R14, [15] = X86_REG_R15
	};

	for (size_t number = 0; number < ARRAY_SIZE(preserved); number++)
		if (preserved[number] && is_register(operand, preserved[number]))
			return number;
	return 0;
}

/* Whether a mov or lea gives its first operand the value of `base` plus a constant. */
static bool copies(const cs_insn *decoded, x86_reg base, int32_t *amount)
{
	const cs_x86_op *source = &decoded->detail->x86.operands[1];

	if (decoded->id == X86_INS_MOV)
		return is_register(source, base);
	if (decoded->id != X86_INS_LEA || source->mem.base != base || source->mem.index)
		return false;
	*amount = (int32_t)source->mem.disp;
	return true;
}

static enum effect_kind effect_on_pointers(const cs_insn *decoded, int32_t *amount)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;

	if (is_register(operands, X86_REG_RBP) || is_register(operands, X86_REG_EBP))
		return copies(decoded, X86_REG_RSP, amount) ? EFFECT_FP_FROM_SP : EFFECT_LOSE_FP;
	if (!is_register(operands, X86_REG_RSP))
		return EFFECT_NONE;
	if ((decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB) &&
	    operands[1].type == X86_OP_IMM) {
		*amount =
			(int32_t)(decoded->id == X86_INS_ADD ? operands[1].imm : -operands[1].imm);
		return EFFECT_ADD_TO_SP;
	}
	if (copies(decoded, X86_REG_RSP, amount))
		return EFFECT_ADD_TO_SP;
	return copies(decoded, X86_REG_RBP, amount) ? EFFECT_SP_FROM_FP : EFFECT_LOSE_SP;
}

static enum effect_kind kind_of(csh handle, const cs_insn *decoded, int32_t *amount)
{
	static const struct {
		x86_insn id;
		enum effect_kind kind;
	} plain[] = {
		{ X86_INS_PUSH, EFFECT_PUSH },   { X86_INS_PUSHFQ, EFFECT_PUSH },
		{ X86_INS_POP, EFFECT_POP },     { X86_INS_POPFQ, EFFECT_POP },
		{ X86_INS_LEAVE, EFFECT_LEAVE }, { X86_INS_CALL, EFFECT_CALL },
		{ X86_INS_RET, EFFECT_RETURN },  { X86_INS_HLT, EFFECT_STOP },
		{ X86_INS_UD2, EFFECT_STOP },    { X86_INS_INT3, EFFECT_STOP },
		{ X86_INS_CMP, EFFECT_NONE },    { X86_INS_TEST, EFFECT_NONE },
	};
	const cs_x86_op *first = decoded->detail->x86.operands;

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		if (decoded->id == plain[i].id)
			return plain[i].kind;
	if (decoded->id == X86_INS_JMP && first->type == X86_OP_IMM)
		return EFFECT_JUMP;
	if (decoded->id == X86_INS_JMP)
		return first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP ? EFFECT_RETURN
										   : EFFECT_STOP;
	if (cs_insn_group(handle, decoded, CS_GRP_JUMP))
		return EFFECT_BRANCH;
	return decoded->detail->x86.op_count ? effect_on_pointers(decoded, amount) : EFFECT_NONE;
}

struct stack_effect effect_decode(struct effect_decoder *decoder, const uint8_t *code, size_t size,
				  uint64_t address)
{
	struct stack_effect effect = { .kind = EFFECT_STOP };

	if (!cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded))
		return effect;

	const cs_x86 *x86 = &decoder->decoded->detail->x86;

	effect.kind = kind_of(decoder->handle, decoder->decoded, &effect.amount);
	effect.size = decoder->decoded->size;
	effect.reg = x86->op_count ? preserved_number(x86->operands) : 0;
	effect.target = x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm : 0;
	return effect;
}
