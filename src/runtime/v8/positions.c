#include "runtime/v8/positions.h"

#include "base/cursor.h"

/* The first bytecodes are prefixes that widen the next one's operands: twice, or four times. */
enum {
	PREFIX_COUNT = 4
};

/* As in src/codegen/source-position.h: a flag for C++ sources, then both numbers plus one. */
struct v8_position v8_position_unpack(uint64_t packed)
{
	if (packed & 1)
		return (struct v8_position){ -1, -1 };
	return (struct v8_position){ (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     (int32_t)(packed >> 31 & 0xffff) - 1 };
}

/* An entry is two differences: of the offset, above some flags, and of the position, in zigzag. */
struct v8_position v8_position_at(const struct v8_heap *heap, uint64_t table, int64_t offset)
{
	_cleanup_v8_bytes_ struct v8_bytes entries = v8_byte_array(heap, table);
	struct cursor cursor = cursor_over(entries.bytes, entries.size);
	int64_t reached = V8_ENTRY_OFFSET;
	uint64_t packed = 0;

	while (cursor_left(&cursor)) {
		reached += (uint32_t)cursor_uleb(&cursor) >> heap->layout.position_flag_bits;
		if (reached > offset)
			break;

		uint64_t zigzag = cursor_uleb(&cursor);

		packed += zigzag >> 1 ^ -(zigzag & 1);
	}
	return v8_position_unpack(cursor.failed ? 0 : packed);
}

static bool skip_bytecode(const struct v8_layout *layout, struct cursor *bytecodes)
{
	uint8_t bytecode = cursor_u8(bytecodes);
	size_t scale = 0;

	if (bytecode < PREFIX_COUNT) {
		scale = 1 + bytecode % 2;
		bytecode = cursor_u8(bytecodes);
	}

	uint8_t size = bytecode < layout->bytecode_count
			       ? layout->bytecode_sizes[scale * layout->bytecode_count + bytecode]
			       : 0;

	return size && cursor_take(bytecodes, size - 1);
}

/* The table has the size of the prologue, then that of each bytecode's machine code. */
int64_t v8_baseline_offset(const struct v8_heap *heap, uint64_t table, uint64_t bytecode,
			   uint64_t code_offset)
{
	_cleanup_v8_bytes_ struct v8_bytes sizes = v8_byte_array(heap, table);
	_cleanup_v8_bytes_ struct v8_bytes program =
		v8_array_bytes(heap, bytecode, heap->layout.bytecode_start);
	struct cursor size_cursor = cursor_over(sizes.bytes, sizes.size);
	struct cursor bytecodes = cursor_over(program.bytes, program.size);
	uint64_t end = cursor_uleb(&size_cursor);

	while (end <= code_offset && cursor_left(&size_cursor)) {
		end += cursor_uleb(&size_cursor);
		if (end > code_offset)
			return (int64_t)bytecodes.offset;
		if (!skip_bytecode(&heap->layout, &bytecodes))
			break;
	}
	return V8_ENTRY_OFFSET;
}
