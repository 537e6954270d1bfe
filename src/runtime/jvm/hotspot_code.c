#include "runtime/jvm/hotspot_code.h"

#include "base/cursor.h"
#include "host/memory.h"

enum {
	OLDEST_VERSION = 11,
	SINCE_NO_ZERO_BYTES = 20,
	SINCE_IMMUTABLE_DATA = 23,
	SINCE_MUTABLE_DATA = 25,
	NEWEST_VERSION = 25,

	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_BITS = 16,
	MAX_HOPS = 256,
	MAX_HEADER_BYTES = 512,
	MAX_FRAME_WORDS = 1 << 17,
	MAX_NUMBER_BYTES = 5,
};

/* A PcDesc. A method's are sorted by `code_offset`. */
struct call_entry {
	int32_t code_offset;
	uint32_t scope_offset, unused[2];
};

static uint64_t fields_needed(uint32_t version)
{
	uint64_t common = HOTSPOT_BITS_THROUGH(COMPILED_CALLS_OFFSET);

	if (version < SINCE_IMMUTABLE_DATA)
		return common | HOTSPOT_BIT(BLOB_CODE) | HOTSPOT_BIT(COMPILED_SCOPES) |
		       HOTSPOT_BIT(COMPILED_DEPENDENCIES_OFFSET) |
		       HOTSPOT_BIT(COMPILED_METADATA_OFFSET) | HOTSPOT_BIT(COMPILED_DEOPT) |
		       HOTSPOT_BIT(COMPILED_HANDLE_DEOPT);
	common |= HOTSPOT_BIT(COMPILED_DEOPT_OFFSET) | HOTSPOT_BIT(COMPILED_HANDLE_DEOPT_OFFSET) |
		  HOTSPOT_BIT(BLOB_CODE_OFFSET) | HOTSPOT_BIT(COMPILED_IMMUTABLE_DATA) |
		  HOTSPOT_BIT(COMPILED_SCOPES_OFFSET);
	if (version < SINCE_MUTABLE_DATA)
		return common | HOTSPOT_BIT(BLOB_DATA_OFFSET) |
		       HOTSPOT_BIT(COMPILED_METADATA_OFFSET);
	return common | HOTSPOT_BIT(BLOB_MUTABLE_DATA) | HOTSPOT_BIT(BLOB_RELOCATION_SIZE);
}

static struct hotspot_heap read_heap(const uint64_t *fields, pid_t tid, uint64_t heap)
{
	uint64_t start = memory_peek(tid, heap + fields[HEAP_CODE] + fields[SPACE_START], 8);

	return (struct hotspot_heap){
		.start = start,
		.size = memory_peek(tid, heap + fields[HEAP_CODE] + fields[SPACE_END], 8) - start,
		.segments = memory_peek(tid, heap + fields[HEAP_SEGMENTS] + fields[SPACE_START], 8),
		.segment_bits = memory_peek(tid, heap + fields[HEAP_SEGMENT_BITS], 4),
	};
}

bool hotspot_cache_init(struct hotspot_cache *cache, const struct hotspot_layout *layout, pid_t tid)
{
	const uint64_t *fields = layout->fields;
	uint32_t version = memory_peek(tid, fields[JAVA_VERSION], 4);
	uint64_t array = memory_peek(tid, fields[CACHE_HEAPS], 8);
	uint64_t heaps = memory_peek(tid, array + fields[ARRAY_ITEMS], 8);
	size_t count = memory_peek(tid, array + fields[ARRAY_LENGTH], 4);

	*cache = (struct hotspot_cache){ .layout = layout, .version = version };
	if (version < OLDEST_VERSION || version > NEWEST_VERSION || !layout->block_size ||
	    !hotspot_layout_has(layout, fields_needed(version)) || count > HOTSPOT_MAX_HEAPS)
		return false;
	for (size_t i = 0; i < count; i++) {
		cache->heaps[i] = read_heap(fields, tid, memory_peek(tid, heaps + 8 * i, 8));
		if (!cache->heaps[i].start || cache->heaps[i].segment_bits > MAX_SEGMENT_BITS)
			return false;
	}
	cache->heap_count = count;
	return count;
}

/* Returns the address of the block that holds an address of the heap, or 0. */
static uint64_t find_block(const struct hotspot_heap *heap, pid_t tid, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_bits;
	uint8_t back;

	for (int hops = 0; hops < MAX_HOPS; hops++, segment -= back) {
		if (!memory_read(tid, heap->segments + segment, &back, 1) || back == FREE_SEGMENT ||
		    back > segment)
			return 0;
		if (!back)
			return heap->start + (segment << heap->segment_bits);
	}
	return 0;
}

/* A copy of a blob's first bytes. */
struct header {
	const uint64_t *fields;
	struct cursor cursor;
};

static uint64_t get(struct header *header, enum hotspot_field field, size_t size)
{
	uint64_t value = 0;

	cursor_seek(&header->cursor, header->fields[field]);
	cursor_read(&header->cursor, &value, size);
	return value;
}

static void locate_records(struct header *header, uint32_t version, struct hotspot_blob *blob)
{
	if (version < SINCE_IMMUTABLE_DATA) {
		blob->code = get(header, BLOB_CODE, 8);
		blob->calls = blob->address + get(header, COMPILED_CALLS_OFFSET, 4);
		blob->calls_end = blob->address + get(header, COMPILED_DEPENDENCIES_OFFSET, 4);
		blob->scopes = get(header, COMPILED_SCOPES, 8);
		blob->metadata = blob->address + get(header, COMPILED_METADATA_OFFSET, 4);
		blob->deopt_handlers[0] = get(header, COMPILED_DEOPT, 8);
		blob->deopt_handlers[1] = get(header, COMPILED_HANDLE_DEOPT, 8);
		return;
	}

	uint64_t immutable = get(header, COMPILED_IMMUTABLE_DATA, 8);

	blob->code = blob->address + get(header, BLOB_CODE_OFFSET, 4);
	blob->deopt_handlers[0] = blob->address + get(header, COMPILED_DEOPT_OFFSET, 4);
	blob->deopt_handlers[1] = blob->address + get(header, COMPILED_HANDLE_DEOPT_OFFSET, 4);
	blob->calls = immutable + get(header, COMPILED_CALLS_OFFSET, 4);
	blob->calls_end = blob->scopes = immutable + get(header, COMPILED_SCOPES_OFFSET, 4);
	if (version < SINCE_MUTABLE_DATA) {
		blob->metadata = blob->address + get(header, BLOB_DATA_OFFSET, 4);
		blob->metadata += get(header, COMPILED_METADATA_OFFSET, 2);
	} else {
		blob->metadata = get(header, BLOB_MUTABLE_DATA, 8);
		blob->metadata += get(header, BLOB_RELOCATION_SIZE, 4);
	}
}

static bool read_blob(const struct hotspot_cache *cache, pid_t tid, uint64_t block,
		      struct hotspot_blob *blob)
{
	const struct hotspot_layout *layout = cache->layout;
	uint8_t bytes[MAX_HEADER_BYTES];
	size_t size = memory_read(tid, block, bytes, sizeof(bytes));
	struct header header = { layout->fields, cursor_over(bytes, size) };

	if (!get(&header, BLOCK_USED, 1) || size < layout->block_size)
		return false;
	header.cursor = cursor_over(bytes + layout->block_size, size - layout->block_size);

	uint64_t frame_words = get(&header, BLOB_FRAME_WORDS, 4); /* some stubs have -1 */

	*blob = (struct hotspot_blob){
		.address = block + layout->block_size,
		.frame_bytes = frame_words <= MAX_FRAME_WORDS ? 8 * frame_words : 0,
	};
	memory_read(tid, get(&header, BLOB_NAME, 8), blob->name, sizeof(blob->name) - 1);
	if (!strcmp(blob->name, "nmethod") || !strcmp(blob->name, "native nmethod")) {
		blob->method = get(&header, COMPILED_METHOD, 8);
		blob->compile_id = get(&header, COMPILED_ID, 4);
		blob->saved_pc_offset = get(&header, COMPILED_SAVED_PC_OFFSET, 4);
		blob->trampolines = blob->address + get(&header, COMPILED_STUBS_OFFSET, 4);
		locate_records(&header, cache->version, blob);
		return blob->method && !header.cursor.failed;
	}
	return *blob->name && !header.cursor.failed;
}

bool hotspot_find_blob(const struct hotspot_cache *cache, pid_t tid, uint64_t address,
		       struct hotspot_blob *out)
{
	for (size_t i = 0; i < cache->heap_count; i++) {
		const struct hotspot_heap *heap = &cache->heaps[i];
		uint64_t block =
			address - heap->start < heap->size ? find_block(heap, tid, address) : 0;

		if (block)
			return read_blob(cache, tid, block, out);
	}
	return false;
}

/* Returns the offset of the call's innermost scope, or 0. */
static uint32_t find_scope(pid_t tid, const struct hotspot_blob *blob, uint64_t return_address)
{
	struct call_entry entry;
	int64_t wanted = (int64_t)(return_address - blob->code);
	uint64_t low = 0, high = (blob->calls_end - blob->calls) / sizeof(entry);

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (memory_read(tid, blob->calls + middle * sizeof(entry), &entry, sizeof(entry)) !=
		    sizeof(entry))
			return 0;
		if (entry.code_offset == wanted)
			return entry.scope_offset;
		if (entry.code_offset < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* Digits of base 64, lowest first. A byte of 192 or more says that another follows. */
static uint32_t read_number(struct cursor *cursor, uint32_t version)
{
	uint32_t number = 0, bias = version >= SINCE_NO_ZERO_BYTES;

	for (int i = 0; i < MAX_NUMBER_BYTES; i++) {
		uint32_t byte = cursor_u8(cursor);

		number += (byte - bias) << (6 * i);
		if (byte < 192)
			break;
	}
	return number;
}

size_t hotspot_methods_of_call(const struct hotspot_cache *cache, pid_t tid,
			       const struct hotspot_blob *blob, uint64_t return_address,
			       uint64_t *methods, size_t max_methods)
{
	uint32_t scope = find_scope(tid, blob, return_address);
	size_t count = 0;

	/* A scope begins with its caller's offset, and its method's place, counted from 1. */
	while (scope && count < max_methods) {
		uint8_t bytes[2 * MAX_NUMBER_BYTES];
		struct cursor cursor = cursor_over(
			bytes, memory_read(tid, blob->scopes + scope, bytes, sizeof(bytes)));

		scope = read_number(&cursor, cache->version);

		uint64_t place = read_number(&cursor, cache->version);

		if (cursor.failed || !place)
			return 0;
		methods[count++] = memory_peek(tid, blob->metadata + 8 * (place - 1), 8);
	}
	return !scope && count && methods[count - 1] == blob->method ? count : 0;
}
