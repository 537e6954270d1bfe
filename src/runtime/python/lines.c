/* The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "runtime/python/lines.h"

#include "base/cursor.h"

/* The kinds of entry in a table of lines. Those below the first keep the line. */
enum {
	ENTRY_ONE_LINE = 10, /* to 12: it moves by 0, 1 or 2 */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG = 14,
	ENTRY_NO_LINE = 15,
};

static int64_t signed_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 63) << shift;
		if (!(byte & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* One entry: how many bytes of instructions it stands for, and how it moves the line. */
struct entry {
	int64_t length, lines;
};

static struct entry next_with_columns(struct cursor *cursor)
{
	uint8_t start = cursor_u8(cursor), kind = start >> 3 & 15;
	struct entry entry = { .length = 2L * ((start & 7) + 1) };

	/* Only the first byte of an entry has its top bit set. */
	if (!(start & 0x80))
		return (struct entry){};
	if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
		entry.lines = signed_varint(cursor);
	else if (kind >= ENTRY_ONE_LINE && kind != ENTRY_NO_LINE)
		entry.lines = kind - ENTRY_ONE_LINE;
	return entry;
}

static struct entry next_pair(struct cursor *cursor, enum python_line_format format)
{
	uint8_t length = cursor_u8(cursor);
	int8_t lines = (int8_t)cursor_u8(cursor);

	return (struct entry){ length, format == LINES_BY_LENGTH && lines == INT8_MIN ? 0 : lines };
}

uint32_t python_line(const struct python_lines *table, int32_t offset)
{
	struct cursor cursor = cursor_over(table->bytes, table->size);
	uint32_t line = table->first_line;
	int64_t end = 0;

	while (end <= offset && cursor_left(&cursor)) {
		struct entry entry = table->format == LINES_WITH_COLUMNS
					     ? next_with_columns(&cursor)
					     : next_pair(&cursor, table->format);

		end += entry.length;
		/* There an entry's line starts after its instructions. */
		if (table->format != LINES_BY_START || end <= offset)
			line += entry.lines;
	}
	return table->cut && !cursor_left(&cursor) ? 0 : line;
}
