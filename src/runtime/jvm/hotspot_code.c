/* The forms are those of code/nmethod.hpp, code/scopeDesc.cpp and memory/heap.cpp. */
#include "runtime/jvm/hotspot_code.h"

enum {
	SINCE_HEAPS = 9,
	SINCE_IMMUTABLE_DATA = 23,
	SINCE_MUTABLE_DATA = 25,

	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_BITS = 16,
	MAX_HOPS = 256,
	MAX_HEADER_BYTES = 512,
	MAX_FRAME_WORDS = 1 << 17,
};

/* A PcDesc. A method's are sorted by `code_offset`. */
struct call_entry {
	int32_t code_offset;
	uint32_t scope_offset, unused[2];
};

/* What each form of a compiled method needs besides the common fields. A 0 ends the list. */
static const struct {
	uint32_t since_version;
	enum hotspot_field fields[10];
} forms[] = {
	{ SINCE_MUTABLE_DATA,
	  { COMPILED_DEOPT_OFFSET, COMPILED_HANDLE_DEOPT_OFFSET, BLOB_CODE_OFFSET,
	    COMPILED_IMMUTABLE_DATA, COMPILED_SCOPES_OFFSET, BLOB_MUTABLE_DATA,
	    BLOB_RELOCATION_SIZE } },
	{ SINCE_IMMUTABLE_DATA,
	  { COMPILED_DEOPT_OFFSET, COMPILED_HANDLE_DEOPT_OFFSET, BLOB_CODE_OFFSET,
	    COMPILED_IMMUTABLE_DATA, COMPILED_SCOPES_OFFSET, BLOB_DATA_OFFSET,
	    COMPILED_METADATA_OFFSET } },
	{ SINCE_HEAPS,
	  { COMPILED_DEOPT, COMPILED_HANDLE_DEOPT, BLOB_CODE, COMPILED_SCOPES,
	    COMPILED_DEPENDENCIES_OFFSET, COMPILED_METADATA_OFFSET } },
	{ 0,
	  { COMPILED_DEOPT_OFFSET, COMPILED_HANDLE_DEOPT_OFFSET, BLOB_CODE_OFFSET,
	    COMPILED_SCOPES_OFFSET, COMPILED_DEPENDENCIES_OFFSET, COMPILED_METADATA_OFFSET } },
};

static bool has_fields(const struct hotspot_layout *layout)
{
	size_t form = 0;

	while (layout->version < forms[form].since_version)
		form++;
	for (const enum hotspot_field *field = forms[form].fields; *field; field++)
		if (!layout->found[*field])
			return false;
	return layout->sizes[TYPE_BLOCK] &&
	       hotspot_layout_has_through(layout, COMPILED_CALLS_OFFSET);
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
	uint64_t heaps = fields[CACHE_HEAP];
	size_t count = 1;

	if (layout->version >= SINCE_HEAPS) {
		uint64_t array = hotspot_peek(layout, tid, 0, CACHE_HEAPS, 8);

		heaps = hotspot_peek(layout, tid, array, ARRAY_ITEMS, 8);
		count = hotspot_peek(layout, tid, array, ARRAY_LENGTH, 4);
	}
	*cache = (struct hotspot_cache){ .layout = layout };
	if (!hotspot_version_is_known(layout) || !has_fields(layout) || count > HOTSPOT_MAX_HEAPS)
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
	if (version >= SINCE_HEAPS && version < SINCE_IMMUTABLE_DATA) {
		blob->code = get(header, BLOB_CODE, 8);
		blob->scopes = get(header, COMPILED_SCOPES, 8);
		blob->deopt_handlers[0] = get(header, COMPILED_DEOPT, 8);
		blob->deopt_handlers[1] = get(header, COMPILED_HANDLE_DEOPT, 8);
	} else {
		blob->code = blob->address + get(header, BLOB_CODE_OFFSET, 4);
		blob->scopes = blob->address + get(header, COMPILED_SCOPES_OFFSET, 4);
		blob->deopt_handlers[0] = blob->address + get(header, COMPILED_DEOPT_OFFSET, 4);
		blob->deopt_handlers[1] =
			blob->address + get(header, COMPILED_HANDLE_DEOPT_OFFSET, 4);
	}
	if (version < SINCE_IMMUTABLE_DATA) {
		blob->calls = blob->address + get(header, COMPILED_CALLS_OFFSET, 4);
		blob->calls_end = blob->address + get(header, COMPILED_DEPENDENCIES_OFFSET, 4);
		blob->metadata = blob->address + get(header, COMPILED_METADATA_OFFSET, 4);
		return;
	}

	uint64_t immutable = get(header, COMPILED_IMMUTABLE_DATA, 8);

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

/* Takes a copy of the first bytes of a block. False if the block is free. */
static bool open_header(const struct hotspot_layout *layout, const uint8_t *bytes, size_t size,
			struct header *header)
{
	uint64_t skipped = layout->sizes[TYPE_BLOCK];

	*header = (struct header){ layout->fields, cursor_over(bytes, size) };
	if (!get(header, BLOCK_USED, 1) || size < skipped)
		return false;
	header->cursor = cursor_over(bytes + skipped, size - skipped);
	return true;
}

bool hotspot_blob_lives(const struct hotspot_cache *cache, pid_t tid, uint64_t address,
			uint64_t name_address, uint32_t compile_id)
{
	uint8_t bytes[MAX_HEADER_BYTES];
	size_t size =
		memory_read(tid, address - cache->layout->sizes[TYPE_BLOCK], bytes, sizeof(bytes));
	struct header header;

	return !size || (open_header(cache->layout, bytes, size, &header) &&
			 get(&header, BLOB_NAME, 8) == name_address &&
			 (!compile_id || get(&header, COMPILED_ID, 4) == compile_id));
}

static bool read_blob(const struct hotspot_cache *cache, pid_t tid, uint64_t block,
		      struct hotspot_blob *blob)
{
	const struct hotspot_layout *layout = cache->layout;
	uint8_t bytes[MAX_HEADER_BYTES];
	struct header header;

	if (!open_header(layout, bytes, memory_read(tid, block, bytes, sizeof(bytes)), &header))
		return false;

	uint64_t frame_words = get(&header, BLOB_FRAME_WORDS, 4); /* some stubs have -1 */

	*blob = (struct hotspot_blob){
		.address = block + layout->sizes[TYPE_BLOCK],
		.name_address = get(&header, BLOB_NAME, 8),
		.frame_bytes = frame_words <= MAX_FRAME_WORDS ? 8 * frame_words : 0,
	};
	memory_read(tid, blob->name_address, blob->name, sizeof(blob->name) - 1);
	if (!strcmp(blob->name, "nmethod") || !strcmp(blob->name, "native nmethod")) {
		blob->method = get(&header, COMPILED_METHOD, 8);
		blob->compile_id = get(&header, COMPILED_ID, 4);
		blob->saved_pc_offset = get(&header, COMPILED_SAVED_PC_OFFSET, 4);
		blob->trampolines = blob->address + get(&header, COMPILED_STUBS_OFFSET, 4);
		locate_records(&header, layout->version, blob);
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

/* Finds the last record at or before the address, and the first after it. Zeros where none is. */
static void find_entries(pid_t tid, const struct hotspot_blob *blob, uint64_t address,
			 struct call_entry *before, struct call_entry *after)
{
	struct call_entry entry;
	int64_t wanted = (int64_t)(address - blob->code);
	uint64_t low = 0, high = (blob->calls_end - blob->calls) / sizeof(entry);

	*before = *after = (struct call_entry){};
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (memory_read(tid, blob->calls + middle * sizeof(entry), &entry, sizeof(entry)) !=
		    sizeof(entry)) {
			*before = *after = (struct call_entry){};
			return;
		}
		if (entry.code_offset <= wanted) {
			*before = entry;
			low = middle + 1;
		} else {
			*after = entry;
			high = middle;
		}
	}
}

/* A scope begins with its caller's offset, then its method and its bytecode, counted from 1. */
static size_t read_scopes(const struct hotspot_layout *layout, pid_t tid,
			  const struct hotspot_blob *blob, uint32_t scope,
			  struct hotspot_place *places)
{
	size_t count = 0;

	while (scope && count < HOTSPOT_MAX_PLACES) {
		uint8_t bytes[3 * HOTSPOT_MAX_NUMBER_BYTES];
		struct cursor cursor = cursor_over(
			bytes, memory_read(tid, blob->scopes + scope, bytes, sizeof(bytes)));

		scope = hotspot_read_number(layout, &cursor);

		uint64_t method = hotspot_read_number(layout, &cursor);
		uint32_t bytecode = hotspot_read_number(layout, &cursor);

		if (cursor.failed || !method)
			return 0;
		/* Bytecode 0 is the taking of a synchronized method's lock. */
		places[count++] = (struct hotspot_place){
			memory_peek(tid, blob->metadata + 8 * (method - 1), 8),
			bytecode ? bytecode - 1 : 0,
		};
	}
	return !scope && count && places[count - 1].method == blob->method ? count : 0;
}

size_t hotspot_places_of_call(const struct hotspot_cache *cache, pid_t tid,
			      const struct hotspot_blob *blob, uint64_t return_address,
			      struct hotspot_place *places)
{
	struct call_entry at, after;

	find_entries(tid, blob, return_address, &at, &after);
	return blob->code + at.code_offset == return_address
		       ? read_scopes(cache->layout, tid, blob, at.scope_offset, places)
		       : 0;
}

/* `test %eax, (REGISTER)`: the safepoint poll that ends the body of a loop. */
static bool is_poll(pid_t tid, uint64_t address)
{
	uint64_t code = memory_peek(tid, address, 3);

	if ((code & 0xff) == 0x41)
		code >>= 8;
	return (code & 0xf8ff) == 0x0085;
}

/*
 * The JVM has records only at calls and polls. Code that leads to a poll is in that loop. Other
 * code is in the methods that the records on both sides of it share.
 */
size_t hotspot_places_near(const struct hotspot_cache *cache, pid_t tid,
			   const struct hotspot_blob *blob, uint64_t address,
			   struct hotspot_place *places)
{
	struct hotspot_place earlier[HOTSPOT_MAX_PLACES];
	struct call_entry before, after;

	find_entries(tid, blob, address - 1, &before, &after);

	size_t count = read_scopes(cache->layout, tid, blob,
				   after.scope_offset ?: before.scope_offset, places);

	if (count <= 1 || (after.scope_offset && is_poll(tid, blob->code + after.code_offset)))
		return count;

	size_t others = after.scope_offset ? read_scopes(cache->layout, tid, blob,
							 before.scope_offset, earlier)
					   : 0;
	size_t shared = 1;

	while (shared < count && shared < others &&
	       places[count - shared].bytecode == earlier[others - shared].bytecode &&
	       places[count - shared - 1].method == earlier[others - shared - 1].method)
		shared++;
	memmove(places, places + count - shared, shared * sizeof(*places));
	return shared;
}
