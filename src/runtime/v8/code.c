#include "runtime/v8/code.h"

#include "base/cursor.h"
#include "base/units.h"
#include "host/memory.h"
#include "runtime/v8/positions.h"
#include "unwind/idioms.h"

#define MAX_CODE_BYTES MIB

enum {
	CODE_ALIGNMENT = 32,
	CHUNK_BYTES = 4096, /* so that one is readable whole or not at all */
	MAX_CANDIDATES = 256,
	STREAM_CODE = 8,
	CODE_KIND_MASK = 15,
	SHARED_WRAPPER_SHARED = 8,
	INLINING_BYTES = 16, /* a position, then the index of the function among the literals */
	PROLOGUE_BYTES = 64,
};

/* Whether the object, which has a map of the right type, holds instructions from `start` on. */
static bool describe(const struct v8_heap *heap, uint64_t start, struct v8_code *out)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t code = start - layout->header_size + 1;

	if (layout->code_start) {
		code = v8_field(heap, code, STREAM_CODE);
		if (v8_type(heap, code) != layout->code_type ||
		    v8_field(heap, code, layout->code_start) != start)
			return false;
	}

	int32_t kind = (int32_t)(v8_field32(heap, code, layout->code_flags) & CODE_KIND_MASK);

	*out = (struct v8_code){ .object = code,
				 .start = start,
				 .data = v8_field(heap, code, layout->code_data),
				 .is_baseline = kind == layout->baseline_kind,
				 .is_maglev = kind == layout->baseline_kind + 1,
				 .is_optimised = kind > layout->baseline_kind };
	return true;
}

bool v8_code_has_stayed(const struct v8_heap *heap, const struct v8_code *code)
{
	struct v8_code now;

	return v8_type(heap, code->start - heap->layout.header_size + 1) ==
		       heap->layout.stream_type &&
	       describe(heap, code->start, &now) && now.object == code->object &&
	       now.data == code->data;
}

static bool may_be_map(uint64_t word)
{
	return (word & 7) == 1 && !(word >> 48);
}

/*
 * A function's own pointer to its code will not do: code that was entered in mid-loop, or has been
 * given up, runs on without one. So the header is sought backwards from the address.
 */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *out)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t words[CHUNK_BYTES / 8], chunk = 1;
	uint64_t header = (address & -(uint64_t)CODE_ALIGNMENT) - layout->header_size;

	for (int candidates = 0; candidates < MAX_CANDIDATES && address - header < MAX_CODE_BYTES;
	     header -= CODE_ALIGNMENT) {
		if (chunk != (header & -(uint64_t)CHUNK_BYTES)) {
			chunk = header & -(uint64_t)CHUNK_BYTES;
			if (memory_read(heap->tid, chunk, words, CHUNK_BYTES) != CHUNK_BYTES)
				return false;
		}

		uint64_t map = words[(header - chunk) / 8];

		if (!may_be_map(map))
			continue;
		candidates++;
		if (v8_type_of_map(heap, map) == layout->stream_type &&
		    describe(heap, header + layout->header_size, out))
			return address - out->start <
			       v8_field32(heap, out->object, layout->code_size);
	}
	return false;
}

/*
 * When V8 gives up code that is on a stack, it makes the frame return to an exit, `call *N(%r13)`.
 * Exits follow all other instructions, and the position of the last of those is not theirs.
 */
static bool returns_to_exit(const struct v8_heap *heap, uint64_t address)
{
	return memory_peek(heap->tid, address + 1, 3) == 0x55ff41;
}

size_t v8_code_calls(const struct v8_heap *heap, const struct v8_code *code, uint64_t address,
		     struct v8_call calls[JIT_MAX_FRAMES])
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t outermost = v8_element(heap, code->data, layout->deopt_shared);
	uint64_t literals = v8_element(heap, code->data, layout->deopt_literals);
	struct v8_position position =
		v8_position_at(heap, v8_field(heap, code->object, layout->code_positions),
			       (int64_t)(address - code->start));
	_cleanup_v8_bytes_ struct v8_bytes inlinings = {};
	size_t count = 0;

	if (returns_to_exit(heap, address))
		position = v8_position_unpack(0);
	if (layout->wraps_deopt_shared)
		outermost = v8_field(heap, outermost, SHARED_WRAPPER_SHARED);
	if (position.inlining >= 0)
		inlinings =
			v8_byte_array(heap, v8_element(heap, code->data, layout->deopt_inlinings));
	while (position.inlining >= 0) {
		struct cursor cursor = cursor_over(inlinings.bytes, inlinings.size);

		cursor_seek(&cursor, (uint64_t)position.inlining * INLINING_BYTES);

		uint64_t caller = cursor_u64(&cursor);
		int32_t literal = (int32_t)cursor_u32(&cursor);

		if (cursor.failed || count == JIT_MAX_FRAMES - 1)
			return 0;
		calls[count++] =
			(struct v8_call){ literal < 0 ? outermost
						      : v8_element(heap, literals, literal),
					  position.character };
		position = v8_position_unpack(caller);
	}
	calls[count++] = (struct v8_call){ outermost, position.character };
	return count;
}

#ifdef ARCH_X86_64
struct rule v8_code_rule(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc)
{
	static const uint8_t enter[] = { 0x55, 0x48, 0x89, 0xe5 }; /* push %rbp; mov %rsp,%rbp */
	enum {
		RET_AND_POP = 0xc2,
		RET = 0xc3,
		CALL = 0xe8
	};
	uint8_t prologue[PROLOGUE_BYTES] = {};
	uint64_t instruction = memory_peek(heap->tid, pc, 1), offset = pc - code->start;

	if (instruction == RET || instruction == RET_AND_POP)
		return rule_for_frameless();
	if (offset < sizeof(prologue))
		memory_read(heap->tid, code->start, prologue, sizeof(prologue));

	/* Baseline code begins by calling a builtin that makes its frame. */
	const uint8_t *entry = code->is_baseline
				       ? memchr(prologue, CALL, sizeof(prologue))
				       : memmem(prologue, sizeof(prologue), enter, sizeof(enter));

	if (!entry || offset > (uint64_t)(entry - prologue) + !code->is_baseline)
		return (struct rule){ .kind = RULE_FRAME_POINTER };

	struct rule rule = rule_for_frameless();

	if (offset > (uint64_t)(entry - prologue))
		rule.cfa.offset += 8;
	return rule;
}
#else
struct rule v8_code_rule(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc)
{
	(void)heap, (void)code, (void)pc;
	return (struct rule){ .kind = RULE_FRAME_POINTER };
}
#endif
