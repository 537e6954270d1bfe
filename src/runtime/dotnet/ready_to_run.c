/* From the runtime's description of the ReadyToRun format, and its vm/nativeformatreader.h. */
#include "runtime/dotnet/ready_to_run.h"

#include "base/alloc.h"
#include "base/arch.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/units.h"
#include "host/memory.h"

#define MAX_SECTION_BYTES (8 * MIB)
#define MAX_METHODS 1000000

#ifdef ARCH_X86_64
#define FUNCTION_WORDS 3 /* its start, its end, and how to unwind it */
#else
#define FUNCTION_WORDS 2 /* without the end */
#endif

enum {
	SIGNATURE = 0x525452,
	HEADER_SECTION_COUNT = 12,
	HEADER_SECTIONS = 16,
	MAX_SECTIONS = 64,
	RUNTIME_FUNCTIONS = 102,
	METHOD_ENTRY_POINTS = 103,
	BLOCK_LENGTH = 16,
};

/* Returns a copy, or NULL. */
static void *read_section(const struct pe_image *image, uint32_t type, size_t *size)
{
	uint64_t count = memory_peek(image->tid, image->native_header + HEADER_SECTION_COUNT, 4);
	struct {
		uint32_t type, address, size;
	} sections[MAX_SECTIONS] = {};

	memory_read(image->tid, image->native_header + HEADER_SECTIONS, sections, sizeof(sections));
	for (size_t i = 0; i < count && i < MAX_SECTIONS; i++) {
		*size = sections[i].size;
		if (sections[i].type != type || !*size || *size > MAX_SECTION_BYTES)
			continue;

		_cleanup_free_ void *copy = xmalloc(*size);
		uint64_t address = pe_address(image, sections[i].address);

		return memory_read(image->tid, address, copy, *size) == *size ? take_ptr(&copy)
									      : NULL;
	}
	return NULL;
}

/* Its first byte ends in as many ones as there are more bytes. */
static uint32_t take_number(struct cursor *cursor)
{
	uint32_t value = cursor_u8(cursor);
	int more = __builtin_ctz(~value);

	if (more >= 4)
		return cursor_u32(cursor);
	for (int i = 1; i <= more; i++)
		value |= (uint32_t)cursor_u8(cursor) << 8 * i;
	return value >> (more + 1);
}

/* A block is a binary tree. A node says which halves it has, or else which one element. */
static bool seek_in_block(struct cursor *cursor, uint32_t index)
{
	for (uint32_t half = BLOCK_LENGTH / 2; half; half /= 2) {
		uint64_t start = cursor->offset;
		uint32_t node = take_number(cursor);

		if (!(node & (index & half ? 2 : 1)))
			return node == index << 2;
		if (index & half)
			cursor_seek(cursor, start + (node >> 2));
	}
	return true;
}

/* The entry points are a sparse array by method, behind a table of where its blocks start. */
static void assign_methods(struct ready_to_run *code, struct cursor array)
{
	uint32_t header = take_number(&array);
	size_t width = 1U << (header & 3);

	for (uint32_t i = 0; width <= 4 && i < header >> 2 && i < MAX_METHODS; i++) {
		struct cursor cursor = array;
		uint32_t block = 0;

		cursor_take(&cursor, i / BLOCK_LENGTH * width);
		cursor_read(&cursor, &block, width);
		if (!cursor_seek(&cursor, array.offset + block) ||
		    !seek_in_block(&cursor, i % BLOCK_LENGTH))
			continue;

		uint32_t entry = take_number(&cursor);
		uint32_t function = entry >> (entry & 1 ? 2 : 1);

		if (!cursor.failed && function < code->count)
			code->methods[function] = i + 1;
	}
}

void ready_to_run_init(struct ready_to_run *code, const struct pe_image *image)
{
	size_t functions_size, entries_size;

	*code = (struct ready_to_run){};
	if (memory_peek(image->tid, image->native_header, 4) != SIGNATURE)
		return;

	_cleanup_free_ void *entries = read_section(image, METHOD_ENTRY_POINTS, &entries_size);

	code->functions = read_section(image, RUNTIME_FUNCTIONS, &functions_size);
	if (!entries || !code->functions)
		return;
	code->count = functions_size / (FUNCTION_WORDS * sizeof(*code->functions));
	code->methods = xcalloc(code->count + 1, sizeof(*code->methods));
	assign_methods(code, cursor_over(entries, entries_size));
}

void ready_to_run_deinit(struct ready_to_run *code)
{
	free(code->functions);
	free(code->methods);
}

bool ready_to_run_find(const struct ready_to_run *code, uint32_t address, uint32_t *row,
		       uint32_t *unwind_info)
{
	size_t low = 0, high = code->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (code->functions[middle * FUNCTION_WORDS] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low ||
	    (FUNCTION_WORDS == 3 && address >= code->functions[(low - 1) * FUNCTION_WORDS + 1]))
		return false;
	*row = code->methods[low - 1];
	*unwind_info = code->functions[low * FUNCTION_WORDS - 1];
	return true;
}
