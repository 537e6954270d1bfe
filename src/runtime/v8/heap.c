#include "runtime/v8/heap.h"

#include <sys/param.h>

#include "base/units.h"
#include "host/memory.h"

#define MAX_ARRAY_BYTES (4 * MIB)

/* These v8dbg_* constants are the same in all known versions. */
enum {
	MAP_INSTANCE_TYPE = 12,
	ARRAY_LENGTH = 8,
	ARRAY_START = 16,
	FIRST_NONSTRING_TYPE = 128,
	STRING_LENGTH = 12,
	STRING_FIRST = 16,  /* the characters, the resource, or another string */
	STRING_SECOND = 24, /* the resource's characters, a second string, or an offset */
	STRING_SHAPE_MASK = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16, /* of an external one: only its resource knows the characters */
};

enum string_shape {
	SEQUENTIAL,
	CONS,
	EXTERNAL,
	SLICED,
	THIN = 5,
};

enum {
	MAX_FIXED_MAPS = 256,
	MAX_TEXT_LENGTH = 1024,
	MAX_STRING_PARTS = 64,
	CHUNK_LENGTH = 8192,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_object(object) ? memory_peek(heap->tid, object - 1 + offset, 8) : 0;
}

uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_object(object) ? memory_peek(heap->tid, object - 1 + offset, 4) : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
	if (index < 0 || index >= v8_integer(v8_field(heap, array, ARRAY_LENGTH)))
		return 0;

	uint64_t element = v8_field(heap, array, ARRAY_START + 8 * index);

	return element & 1 ? element & ~2ULL : element;
}

/* Their maps are in the read-only space. */
static bool has_fixed_maps(const struct v8_layout *layout, int type)
{
	return type == layout->shared_type || type == layout->script_type ||
	       type == layout->scope_type || type == layout->bytecode_type ||
	       type == layout->code_type || type == layout->stream_type;
}

int v8_type_of_map(const struct v8_heap *heap, uint64_t map)
{
	uint16_t type = map_value(heap->fixed_maps, map);

	if (type)
		return type;
	if (!v8_is_object(map) || memory_read(heap->tid, map - 1 + MAP_INSTANCE_TYPE, &type,
					      sizeof(type)) != sizeof(type))
		return -1;
	/* A stray word may lead to such a number too, but not also to the map of maps. */
	if (heap->fixed_maps->count < MAX_FIXED_MAPS && has_fixed_maps(&heap->layout, type)) {
		uint64_t of_maps = v8_field(heap, map, 0);

		if (of_maps && v8_field(heap, of_maps, 0) == of_maps)
			map_insert(heap->fixed_maps, map)->value = type;
	}
	return type;
}

/* Where an object has moved away, its first word is the new address, without a tag. */
int v8_type(const struct v8_heap *heap, uint64_t object)
{
	return v8_type_of_map(heap, v8_field(heap, object, 0));
}

static bool is_string_type(int type)
{
	return type >= 0 && type < FIRST_NONSTRING_TYPE;
}

bool v8_is_string(const struct v8_heap *heap, uint64_t object)
{
	return is_string_type(v8_type(heap, object));
}

struct v8_bytes v8_array_bytes(const struct v8_heap *heap, uint64_t array, int32_t start)
{
	uint64_t length = v8_field(heap, array, ARRAY_LENGTH);
	size_t size = (uint32_t)v8_integer(length);

	if (!v8_is_integer(length) || !size || size > MAX_ARRAY_BYTES)
		return (struct v8_bytes){};

	_cleanup_free_ uint8_t *bytes = xmalloc(size);

	if (memory_read(heap->tid, array - 1 + start, bytes, size) != size)
		return (struct v8_bytes){};
	return (struct v8_bytes){ take_ptr(&bytes), size };
}

struct v8_bytes v8_byte_array(const struct v8_heap *heap, uint64_t array)
{
	return v8_array_bytes(heap, array, ARRAY_START);
}

struct string_part {
	uint64_t string;
	uint32_t start, length;
};

struct string_reader {
	const struct v8_heap *heap;
	v8_character_sink *sink;
	void *context;
	struct string_part pending[MAX_STRING_PARTS + 2]; /* the last is next */
	size_t count;
};

static bool read_flat(const struct string_reader *reader, struct string_part part, int type)
{
	const struct v8_heap *heap = reader->heap;
	size_t width = type & STRING_ONE_BYTE ? 1 : 2;
	uint64_t map = v8_field(heap, part.string, 0);
	uint64_t address = (type & STRING_SHAPE_MASK) == EXTERNAL
				   ? v8_field(heap, part.string, STRING_SECOND)
				   : part.string - 1 + STRING_FIRST;
	uint8_t chunk[2 * CHUNK_LENGTH];

	for (size_t done = 0; done < part.length; done += CHUNK_LENGTH) {
		size_t size = width * MIN(part.length - done, CHUNK_LENGTH);

		if (memory_read(heap->tid, address + width * (part.start + done), chunk, size) !=
		    size)
			return false;
		for (size_t at = 0; at < size; at += width)
			reader->sink(reader->context,
				     chunk[at] | (width == 2 ? chunk[at + 1] << 8 : 0));
	}
	/* It may have moved meanwhile. */
	return v8_field(heap, part.string, 0) == map;
}

static void push_part(struct string_reader *reader, uint64_t string, uint32_t start,
		      uint32_t length)
{
	if (length)
		reader->pending[reader->count++] = (struct string_part){ string, start, length };
}

static bool read_part(struct string_reader *reader, struct string_part part)
{
	const struct v8_heap *heap = reader->heap;
	int type = v8_type(heap, part.string);

	if (!is_string_type(type) ||
	    (uint64_t)part.start + part.length > v8_field32(heap, part.string, STRING_LENGTH))
		return false;

	enum string_shape shape = type & STRING_SHAPE_MASK;

	if (shape == SEQUENTIAL || shape == EXTERNAL)
		return !(shape == EXTERNAL && type & STRING_UNCACHED) &&
		       read_flat(reader, part, type);

	uint64_t first = v8_field(heap, part.string, STRING_FIRST);
	uint64_t second = v8_field(heap, part.string, STRING_SECOND);

	if (shape != CONS) {
		push_part(reader, first, part.start + (shape == SLICED ? v8_integer(second) : 0),
			  part.length);
		return shape == SLICED || shape == THIN;
	}

	uint32_t split = v8_field32(heap, first, STRING_LENGTH);
	uint32_t in_first = MIN(split - MIN(part.start, split), part.length);

	push_part(reader, second, part.start - MIN(part.start, split), part.length - in_first);
	push_part(reader, first, part.start, in_first);
	return true;
}

bool v8_string_each(const struct v8_heap *heap, uint64_t string, uint32_t limit,
		    v8_character_sink *sink, void *context)
{
	struct string_reader reader = { .heap = heap, .sink = sink, .context = context };
	uint32_t length = v8_field32(heap, string, STRING_LENGTH);

	if (!length || length > limit)
		return false;
	push_part(&reader, string, 0, length);
	for (size_t parts = 0; reader.count; parts++)
		if (parts == MAX_STRING_PARTS ||
		    !read_part(&reader, reader.pending[--reader.count]))
			return false;
	return true;
}

struct utf8_text {
	char bytes[3 * MAX_TEXT_LENGTH + 1];
	size_t size;
	uint16_t high_surrogate;
};

static void add_utf8(void *context, uint16_t unit)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	struct utf8_text *text = context;
	uint32_t point = unit, high = text->high_surrogate;

	text->high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
	if (text->high_surrogate)
		return;
	if ((unit & 0xfc00) == 0xdc00)
		point = high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : '?';

	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	text->bytes[text->size++] = (char)(leads[more] | point >> 6 * more);
	while (more--)
		text->bytes[text->size++] = (char)(0x80 | (point >> 6 * more & 0x3f));
}

char *v8_text(const struct v8_heap *heap, uint64_t string)
{
	struct utf8_text text = {};

	if (!v8_string_each(heap, string, MAX_TEXT_LENGTH, add_utf8, &text) || !*text.bytes)
		return NULL;
	return xstrdup(text.bytes);
}
