/* The runtime describes its own structures in JSON: see its docs/design/datacontracts. */
#include "runtime/dotnet/compiled.h"

#include <jansson.h>

#include "base/units.h"
#include "host/memory.h"

#define MAX_DESCRIPTOR_BYTES MIB
#define MAX_CODE_BYTES (256 * KIB)

enum {
	DESCRIPTOR_SIZE = 12,
	DESCRIPTOR_TEXT = 16,
	CHUNK_BYTES = 4096, /* so that one is readable whole or not at all */
	MAX_CANDIDATES = 256,
	/* From version 1 of the RuntimeTypeSystem contract. */
	METHOD_ALIGNMENT = 8,
	ROW_PART_BITS = 12,
	METHOD_KIND_MASK = 7,
	METHOD_DYNAMIC = 7,
};

/* "!" is a type's size. */
static const char *const field_names[CLR_FIELD_COUNT][2] = {
	[CLR_HEADER_METHOD] = { "RealCodeHeader", "MethodDesc" },
	[CLR_HEADER_FUNCTION_COUNT] = { "RealCodeHeader", "NumUnwindInfos" },
	[CLR_HEADER_FUNCTIONS] = { "RealCodeHeader", "UnwindInfos" },
	[CLR_FUNCTION_BYTES] = { "RuntimeFunction", "!" },
	[CLR_FUNCTION_START] = { "RuntimeFunction", "BeginAddress" },
	[CLR_FUNCTION_END] = { "RuntimeFunction", "EndAddress" },
	[CLR_FUNCTION_UNWIND_INFO] = { "RuntimeFunction", "UnwindData" },
	[CLR_METHOD_INDEX] = { "MethodDesc", "ChunkIndex" },
	[CLR_METHOD_FLAGS] = { "MethodDesc", "Flags" },
	[CLR_METHOD_ROW] = { "MethodDesc", "Flags3AndTokenRemainder" },
	[CLR_CHUNK_BYTES] = { "MethodDescChunk", "!" },
	[CLR_CHUNK_TYPE] = { "MethodDescChunk", "MethodTable" },
	[CLR_CHUNK_ROW] = { "MethodDescChunk", "FlagsAndTokenRange" },
	[CLR_TYPE_MODULE] = { "MethodTable", "Module" },
	[CLR_MODULE_BASE] = { "Module", "Base" },
};

static bool take_fields(json_t *descriptor, struct clr_layout *out)
{
	const char *row_bits, *alignment;
	json_t *types;
	int contract;

	if (json_unpack(descriptor, "{s:o, s:{s:i}, s:{s:[s], s:[s]}}", "types", &types,
			"contracts", "RuntimeTypeSystem", &contract, "globals",
			"MethodDescTokenRemainderBitCount", &row_bits, "MethodDescAlignment",
			&alignment) ||
	    contract != 1 || strtol(row_bits, NULL, 0) != ROW_PART_BITS ||
	    strtol(alignment, NULL, 0) != METHOD_ALIGNMENT)
		return false;
	for (size_t i = 0; i < CLR_FIELD_COUNT; i++) {
		const json_t *field = json_object_get(json_object_get(types, field_names[i][0]),
						      field_names[i][1]);

		if (!json_is_integer(field))
			return false;
		out->fields[i] = json_integer_value(field);
	}
	return true;
}

bool clr_layout_read(const struct module *module, pid_t tid, struct clr_layout *out)
{
	uint64_t address;

	if (!module_find_symbol(module, "DotNetRuntimeContractDescriptor", &address, NULL))
		return false;

	size_t size = memory_peek(tid, address + DESCRIPTOR_SIZE, 4);

	if (!size || size > MAX_DESCRIPTOR_BYTES)
		return false;

	_cleanup_free_ char *text = xmalloc(size);

	size = memory_read(tid, memory_peek(tid, address + DESCRIPTOR_TEXT, 8), text, size);

	json_t *descriptor = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL);
	bool understood = descriptor && take_fields(descriptor, out);

	json_decref(descriptor);
	return understood;
}

/* Its functions count from the page where the code heap begins. Returns the code's end, or 0. */
static uint64_t end_of_code(const uint64_t *fields, pid_t tid, uint64_t header, uint64_t start,
			    uint64_t *unwind_info)
{
	uint64_t count = memory_peek(tid, header + fields[CLR_HEADER_FUNCTION_COUNT], 4);
	uint64_t first = header + fields[CLR_HEADER_FUNCTIONS];
	uint64_t last = first + (count - 1) * fields[CLR_FUNCTION_BYTES];

	if (!count)
		return 0;

	uint64_t heap = start - memory_peek(tid, first + fields[CLR_FUNCTION_START], 4);
	uint64_t end = heap + memory_peek(tid, last + fields[CLR_FUNCTION_END], 4);

	*unwind_info = heap + memory_peek(tid, first + fields[CLR_FUNCTION_UNWIND_INFO], 4);
	return heap % CHUNK_BYTES == 0 && end > start && end - start <= MAX_CODE_BYTES ? end : 0;
}

/* The word before a method's code points to its header. */
static uint64_t find_header(const uint64_t *fields, pid_t tid, uint64_t address,
			    uint64_t *unwind_info)
{
	uint64_t words[CHUNK_BYTES / 8], chunk = 1, at = (address & -8ULL) - 8;

	for (int candidates = 0; candidates < MAX_CANDIDATES && address - at < MAX_CODE_BYTES;
	     at -= 8) {
		if (chunk != at - at % CHUNK_BYTES) {
			chunk = at - at % CHUNK_BYTES;
			if (memory_read(tid, chunk, words, sizeof(words)) != sizeof(words))
				break;
		}

		uint64_t header = words[at % CHUNK_BYTES / 8];

		if (header % 8 || header >> 48 || !(header >> 32))
			continue;
		candidates++;

		uint64_t end = end_of_code(fields, tid, header, at + 8, unwind_info);

		if (end)
			return address < end ? header : 0;
	}
	return 0;
}

bool clr_find_method(const struct clr_layout *layout, pid_t tid, uint64_t address,
		     struct clr_method *out)
{
	const uint64_t *fields = layout->fields, part = (1 << ROW_PART_BITS) - 1;
	uint64_t header = find_header(fields, tid, address, &out->unwind_info);

	if (!header)
		return false;

	uint64_t method = memory_peek(tid, header + fields[CLR_HEADER_METHOD], 8);
	uint64_t chunk = method - fields[CLR_CHUNK_BYTES] -
			 METHOD_ALIGNMENT * memory_peek(tid, method + fields[CLR_METHOD_INDEX], 1);
	uint64_t type = memory_peek(tid, chunk + fields[CLR_CHUNK_TYPE], 8);
	uint64_t module = memory_peek(tid, type + fields[CLR_TYPE_MODULE], 8);
	uint64_t flags = memory_peek(tid, method + fields[CLR_METHOD_FLAGS], 2);

	out->image = memory_peek(tid, module + fields[CLR_MODULE_BASE], 8);
	out->row = (memory_peek(tid, chunk + fields[CLR_CHUNK_ROW], 2) & part) << ROW_PART_BITS |
		   (memory_peek(tid, method + fields[CLR_METHOD_ROW], 2) & part);
	if ((flags & METHOD_KIND_MASK) == METHOD_DYNAMIC)
		out->row = 0;
	return true;
}
