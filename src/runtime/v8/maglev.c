/* From src/codegen/maglev-safepoint-table.h and src/deoptimizer/frame-translation-builder.cc. */
#include "runtime/v8/maglev.h"

#include "base/cursor.h"
#include "host/memory.h"
#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

enum {
	MAX_SAFEPOINTS = 20000,
	MAX_STEPS = 100000,
	/* Indexes in the deoptimization data, where each exit has three. */
	DEOPT_TRANSLATIONS = 0,
	DEOPT_FIRST_EXIT = 12,
	EXIT_WORDS = 3,
	EXIT_TRANSLATION = 1,
	/* The first opcodes are for functions' frames: two for bytecode, then two for builtins. */
	BYTECODE_FRAME_OPCODES = 2,
	FUNCTION_FRAME_OPCODES = 4,
	MAX_OPERANDS = 6,
};

/* By opcode, from translation-opcode.h. The last repeats steps of an earlier translation. */
static const uint8_t operand_counts[] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
					  3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
					  1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };

#define REPEAT (ARRAY_SIZE(operand_counts) - 1)

struct step {
	uint8_t opcode;
	uint32_t operands[MAX_OPERANDS];
};

static uint32_t take_bytes(struct cursor *cursor, uint32_t size)
{
	uint64_t value = 0;

	cursor_read(cursor, &value, size % sizeof(value));
	return (uint32_t)value;
}

/* The table follows the instructions. Code that has been given up returns to a trampoline. */
static int64_t find_exit(const struct v8_heap *heap, const struct v8_code *code, uint64_t offset)
{
	uint64_t table = code->start + v8_field32(heap, code->object, heap->layout.code_size);
	struct {
		uint32_t stack_slots, count, sizes, tagged_slots;
	} header = {};

	memory_read(heap->tid, table, &header, sizeof(header));
	if (!(header.sizes & 1) || !header.count || header.count > MAX_SAFEPOINTS)
		return -1;

	uint32_t pc_size = header.sizes >> 4 & 7, exit_size = header.sizes >> 7 & 7;
	uint32_t rest_size = 1 + (header.sizes >> 1 & 7);
	size_t size = (size_t)header.count * (2 * pc_size + exit_size + rest_size);
	_cleanup_free_ uint8_t *entries = xmalloc(size);
	struct cursor cursor =
		cursor_over(entries, memory_read(heap->tid, table + sizeof(header), entries, size));

	while (cursor_left(&cursor)) {
		uint32_t pc = take_bytes(&cursor, pc_size), number = take_bytes(&cursor, exit_size);
		uint32_t trampoline = take_bytes(&cursor, pc_size) - 1;

		if (cursor_take(&cursor, rest_size) && (pc == offset || trampoline == offset))
			return (int64_t)number - 1;
	}
	return -1;
}

/* A byte beyond the opcodes is a short way to write a repeat. */
static struct step take_step(struct cursor *cursor)
{
	struct step step = { .opcode = cursor_u8(cursor) };

	if (step.opcode > REPEAT)
		return (struct step){ REPEAT, { step.opcode - REPEAT - 1 } };
	for (int i = 0; i < operand_counts[step.opcode]; i++)
		step.operands[i] = cursor_uleb(cursor);
	return step;
}

/* The sign is the lowest bit. */
static int64_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int64_t)(operand >> 1) : operand >> 1;
}

static struct v8_call call_of(const struct v8_heap *heap, const struct v8_code *code,
			      const struct step *frame)
{
	uint64_t literals = v8_element(heap, code->data, heap->layout.deopt_literals);
	uint64_t shared = v8_element(heap, literals, signed_operand(frame->operands[1]));
	uint64_t table =
		v8_field(heap, v8_function_bytecode(heap, shared), heap->layout.bytecode_positions);

	return (struct v8_call){
		shared, v8_position_at(heap, table, signed_operand(frame->operands[0])).character
	};
}

/* Its first step says how far back the translation that it repeats is, and how many frames come. */
static size_t read_translation(const struct v8_heap *heap, const struct v8_code *code,
			       struct cursor own, struct v8_call *calls)
{
	struct cursor earlier = own;
	struct step first = take_step(&own);
	uint32_t frames_left = first.operands[2] >> 1, repeats = 0;
	size_t count = 0;

	cursor_seek(&earlier, earlier.offset - first.operands[0]);
	take_step(&earlier);
	for (int steps = 0; frames_left && steps < MAX_STEPS && count < JIT_MAX_FRAMES; steps++) {
		struct step repeated = take_step(&earlier);
		struct step step = repeats ? repeated : take_step(&own);

		if (step.opcode == REPEAT) {
			repeats = step.operands[0];
			step = repeated;
		}
		if (own.failed || (repeats && earlier.failed))
			return 0;
		repeats -= repeats > 0;
		frames_left -= step.opcode < FUNCTION_FRAME_OPCODES;
		if (step.opcode >= BYTECODE_FRAME_OPCODES)
			continue;
		/* The outermost comes first here. */
		memmove(calls + 1, calls, count++ * sizeof(*calls));
		calls[0] = call_of(heap, code, &step);
	}
	return frames_left ? 0 : count;
}

size_t v8_maglev_calls(const struct v8_heap *heap, const struct v8_code *code, uint64_t address,
		       struct v8_call calls[JIT_MAX_FRAMES])
{
	int64_t exit = find_exit(heap, code, address + 1 - code->start);

	if (exit < 0)
		return 0;

	_cleanup_v8_bytes_ struct v8_bytes translations =
		v8_byte_array(heap, v8_element(heap, code->data, DEOPT_TRANSLATIONS));
	struct cursor cursor = cursor_over(translations.bytes, translations.size);
	int64_t index = DEOPT_FIRST_EXIT + exit * EXIT_WORDS + EXIT_TRANSLATION;

	if (!cursor_seek(&cursor, (uint32_t)v8_integer(v8_element(heap, code->data, index))))
		return 0;
	return read_translation(heap, code, cursor, calls);
}
