/* From ECMA-335, II.22 and II.24. */
#include "runtime/dotnet/metadata.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "host/memory.h"

enum {
	MAX_NAME_BYTES = 400,
	MAX_NESTING = 8,
	ROOT_BYTES = 512,
	HAS_EXTRA_WORD = 0x40,
};

/* Tables, and the columns that are read. */
enum {
	MODULE = 0x00,
	MODULE_NAME = 1,
	TYPE = 0x02,
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	TYPE_FIRST_METHOD = 5,
	METHOD = 0x06,
	METHOD_NAME = 3,
	NESTED = 0x29,
	NESTED_INNER = 0,
	NESTED_OUTER = 1,
};

/*
 * A table's place depends on the size of each before it. A digit is a number of so many bytes,
 * s, g and b index the heaps, and a capital is one of `references`.
 */
static const char *const columns[NESTED + 1] = {
	"2sggg", "Rss",  "4ssDFM", "F",     "2sb",  "M",         "422sbP", "P",   "22s",
	"TD",    "Bsb",  "2Cb",    "AUb",   "Hb",   "2Sb",       "24T",    "4F",  "b",
	"TE",    "E",    "2sD",    "TY",    "Y",    "2sb",       "2MN",    "TOO", "s",
	"b",     "2WsL", "4F",     "44",    "4",    "422224bss", "4",      "444", "22224bssb",
	"4X",    "444X", "4sb",    "44ssI", "44sI", "TT",
};

#define ONE(table) (1ULL << (table))

/* A reference to a row of any of these tables, with some bits that say which. */
static const struct {
	uint8_t tag_bits;
	uint64_t tables;
} references['Z' + 1] = {
	['T'] = { 0, ONE(0x02) },
	['F'] = { 0, ONE(0x04) },
	['M'] = { 0, ONE(0x06) },
	['P'] = { 0, ONE(0x08) },
	['E'] = { 0, ONE(0x14) },
	['Y'] = { 0, ONE(0x17) },
	['L'] = { 0, ONE(0x1a) },
	['X'] = { 0, ONE(0x23) },
	['R'] = { 2, ONE(0x00) | ONE(0x01) | ONE(0x1a) | ONE(0x23) }, /* ResolutionScope */
	['D'] = { 2, ONE(0x01) | ONE(0x02) | ONE(0x1b) },             /* TypeDefOrRef */
	['B'] = { 3,
		  ONE(0x01) | ONE(0x02) | ONE(0x06) | ONE(0x1a) | ONE(0x1b) }, /* MemberRefParent */
	['C'] = { 2, ONE(0x04) | ONE(0x08) | ONE(0x17) },                      /* HasConstant */
	['U'] = { 3, ONE(0x06) | ONE(0x0a) },             /* CustomAttributeType */
	['H'] = { 1, ONE(0x04) | ONE(0x08) },             /* HasFieldMarshal */
	['S'] = { 2, ONE(0x02) | ONE(0x06) | ONE(0x20) }, /* HasDeclSecurity */
	['N'] = { 1, ONE(0x14) | ONE(0x17) },             /* HasSemantics */
	['O'] = { 1, ONE(0x06) | ONE(0x0a) },             /* MethodDefOrRef */
	['W'] = { 1, ONE(0x04) | ONE(0x06) },             /* MemberForwarded */
	['I'] = { 2, ONE(0x23) | ONE(0x26) | ONE(0x27) }, /* Implementation */
	/* HasCustomAttribute */
	['A'] = { 5, ONE(0x00) | ONE(0x01) | ONE(0x02) | ONE(0x04) | ONE(0x06) | ONE(0x08) |
			     ONE(0x09) | ONE(0x0a) | ONE(0x0e) | ONE(0x11) | ONE(0x14) | ONE(0x17) |
			     ONE(0x1a) | ONE(0x1b) | ONE(0x20) | ONE(0x23) | ONE(0x26) | ONE(0x27) |
			     ONE(0x28) | ONE(0x2a) | ONE(0x2b) | ONE(0x2c) },
};

static uint32_t column_size(const struct metadata *metadata, char column)
{
	static const char heaps[] = "sgb";
	const char *heap = strchr(heaps, column);

	if (column == '2' || column == '4')
		return column - '0';
	if (heap)
		return metadata->wide_heaps >> (heap - heaps) & 1 ? 4 : 2;
	for (int table = 0; table < METADATA_TABLES; table++)
		if (references[(uint8_t)column].tables & ONE(table) &&
		    metadata->row_counts[table] >> (16 - references[(uint8_t)column].tag_bits))
			return 4;
	return 2;
}

static bool read_tables(struct metadata *metadata, uint64_t stream)
{
	uint8_t bytes[28 + 4 * METADATA_TABLES];
	struct cursor cursor =
		cursor_over(bytes, memory_read(metadata->tid, stream, bytes, sizeof(bytes)));

	cursor_seek(&cursor, 6);
	metadata->wide_heaps = cursor_u16(&cursor);

	uint64_t present = cursor_u64(&cursor);

	cursor_u64(&cursor); /* which are sorted */
	for (int table = 0; table < METADATA_TABLES; table++)
		metadata->row_counts[table] = present & ONE(table) ? cursor_u32(&cursor) : 0;

	uint64_t address = stream + cursor.offset + (metadata->wide_heaps & HAS_EXTRA_WORD ? 4 : 0);

	for (int table = 0; table <= NESTED; table++) {
		for (const char *column = columns[table]; *column; column++)
			metadata->row_sizes[table] += column_size(metadata, *column);
		metadata->tables[table] = address;
		address += (uint64_t)metadata->row_sizes[table] * metadata->row_counts[table];
	}
	return !cursor.failed;
}

bool metadata_init(struct metadata *metadata, pid_t tid, uint64_t root)
{
	uint8_t bytes[ROOT_BYTES];
	struct cursor cursor = cursor_over(bytes, memory_read(tid, root, bytes, sizeof(bytes)));
	uint64_t tables = 0;

	*metadata = (struct metadata){ .tid = tid };
	cursor_seek(&cursor, 12);
	cursor_take(&cursor, cursor_u32(&cursor) + 2ULL); /* a version's text, and flags */
	for (int left = cursor_u16(&cursor); left; left--) {
		uint64_t stream = root + (uint32_t)cursor_u64(&cursor);
		const char *name = cursor_string(&cursor);

		if (!name)
			return false;
		if (!strcmp(name, "#~"))
			tables = stream;
		if (!strcmp(name, "#Strings"))
			metadata->strings = stream;
		cursor_take(&cursor, -cursor.offset % 4);
	}
	return tables && metadata->strings && read_tables(metadata, tables);
}

/* Rows count from 1. */
static uint32_t cell(const struct metadata *metadata, int table, uint32_t row, int column)
{
	uint64_t address = metadata->tables[table] + (row - 1ULL) * metadata->row_sizes[table];

	if (row - 1 >= metadata->row_counts[table])
		return 0;
	for (int i = 0; i < column; i++)
		address += column_size(metadata, columns[table][i]);
	return memory_peek(metadata->tid, address, column_size(metadata, columns[table][column]));
}

/* By a column that is sorted: the last row with at most this value, or 0. */
static uint32_t find_row(const struct metadata *metadata, int table, int column, uint32_t value)
{
	uint32_t low = 0, high = metadata->row_counts[table];

	while (low < high) {
		uint32_t middle = high - (high - low) / 2;

		if (cell(metadata, table, middle, column) <= value)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* NULL if it is empty. */
static char *text(const struct metadata *metadata, int table, uint32_t row, int column)
{
	char bytes[MAX_NAME_BYTES];
	uint64_t address = metadata->strings + cell(metadata, table, row, column);
	struct cursor cursor =
		cursor_over(bytes, memory_read(metadata->tid, address, bytes, sizeof(bytes)));
	const char *found = cursor_string(&cursor);

	return found && *found ? xstrdup(found) : NULL;
}

char *metadata_module_name(const struct metadata *metadata)
{
	return text(metadata, MODULE, 1, MODULE_NAME);
}

char *metadata_method_name(const struct metadata *metadata, uint32_t row)
{
	_cleanup_free_ char *name = text(metadata, METHOD, row, METHOD_NAME);
	uint32_t type = find_row(metadata, TYPE, TYPE_FIRST_METHOD, row);

	for (int depth = 0; name && depth < MAX_NESTING; depth++) {
		_cleanup_free_ char *inner = take_ptr(&name);
		_cleanup_free_ char *type_name = text(metadata, TYPE, type, TYPE_NAME);
		uint32_t nesting = find_row(metadata, NESTED, NESTED_INNER, type);

		if (!type_name)
			break;
		name = xasprintf("%s%s%s", type_name, depth ? "+" : "::", inner);
		if (cell(metadata, NESTED, nesting, NESTED_INNER) != type) {
			_cleanup_free_ char *space = text(metadata, TYPE, type, TYPE_NAMESPACE);

			return space ? xasprintf("%s.%s", space, name) : take_ptr(&name);
		}
		type = cell(metadata, NESTED, nesting, NESTED_OUTER);
	}
	return NULL;
}
