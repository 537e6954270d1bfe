/* The offsets are from Include/cpython and Include/internal/pycore_{dict,object}.h. */
#include "runtime/python/objects.h"

#include <sys/param.h>

#include "bpf/runtime/python_walk.h"
#include "host/memory.h"
#include "runtime/outside.h"

enum {
	MAX_CHARACTERS = 512,
	MAX_DICT_ENTRIES = 1 << 15,
	MAX_SET_SLOTS = 1 << 20,
	MAX_KINDS = 1 << 14,
	TYPE_NAME = 24,
	TYPE_BASIC_SIZE = 32,
	TYPE_FLAGS = 168,
	TYPE_DICT_OFFSET = 288,
	DICT_KEYS = 32,
	DICT_VALUES = 40,
	SET_MASK = 32,
	SET_TABLE = 40,
};

#define TYPE_HAS_INLINE_VALUES (1ULL << 2)
#define TYPE_IS_ON_HEAP (1ULL << 9)
#define TYPE_IS_METACLASS (1ULL << 31)

static const struct {
	const char *name;
	enum object_kind kind;
} built_in_types[] = {
	{ "NoneType", OBJECT_NONE },
	{ "tuple", OBJECT_TUPLE },
	{ "function", OBJECT_FUNCTION },
	{ "dict", OBJECT_DICT },
	{ "set", OBJECT_SET },
	{ "str", OBJECT_NAME },
	{ "int", OBJECT_NAME },
	{ "coroutine", OBJECT_COROUTINE },
	{ "generator", OBJECT_GENERATOR },
	{ "async_generator", OBJECT_GENERATOR },
	{ "coroutine_wrapper", OBJECT_GENERATOR_WRAPPER },
	{ "async_generator_asend", OBJECT_GENERATOR_WRAPPER },
	{ "async_generator_athrow", OBJECT_GENERATOR_WRAPPER },
	{ "classmethod", OBJECT_METHOD_WRAPPER },
	{ "staticmethod", OBJECT_METHOD_WRAPPER },
	{ "property", OBJECT_METHOD_WRAPPER },
};

void python_heap_deinit(struct python_heap *heap)
{
	map_deinit(&heap->kinds);
	map_deinit(&heap->keys);
}

uint64_t object_field(const struct python_heap *heap, uint64_t object, size_t offset)
{
	return object ? runtime_read_word(heap->process->pid,
					  object_start(&heap->process->layout.python, object) +
						  offset)
		      : 0;
}

static enum object_kind kind_of_type(const struct python_heap *heap, uint64_t type)
{
	uint64_t flags = object_field(heap, type, TYPE_FLAGS);
	char name[32] = "";

	if (flags & TYPE_IS_METACLASS)
		return OBJECT_CLASS;
	if (flags & TYPE_IS_ON_HEAP)
		return OBJECT_OTHER;
	memory_read(heap->process->pid, object_field(heap, type, TYPE_NAME), name,
		    sizeof(name) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(built_in_types); i++)
		if (!strcmp(name, built_in_types[i].name))
			return built_in_types[i].kind;
	return OBJECT_OTHER;
}

enum object_kind object_kind(struct python_heap *heap, uint64_t object)
{
	uint64_t type = object_field(heap, object, PYTHON_OBJECT_TYPE);
	const struct map_entry *known = map_find(&heap->kinds, type);

	if (known)
		return (enum object_kind)known->value;
	if (heap->kinds.count >= MAX_KINDS)
		map_deinit(&heap->kinds);

	enum object_kind kind = kind_of_type(heap, type);

	map_insert(&heap->kinds, type)->value = kind;
	return kind;
}

void python_text_to_utf8(const uint8_t *characters, size_t count, size_t width, char *out)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	for (size_t i = 0; i < count; i++) {
		uint32_t point = 0;

		memcpy(&point, characters + i * width, width);
		point = point && point <= 0x10ffff ? point : '?';

		int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*out++ = (char)(leads[more] | point >> 6 * more);
		while (more--)
			*out++ = (char)(0x80 | (point >> 6 * more & 63));
	}
	*out = '\0';
}

char *string_read(const struct python_layout *layout, pid_t pid, uint64_t string)
{
	struct python_characters found = python_find_characters(layout, pid, string);
	size_t count = MIN(found.length, MAX_CHARACTERS);
	uint8_t characters[4 * MAX_CHARACTERS];
	char text[4 * MAX_CHARACTERS + 1];

	if (!found.width || found.width > 4 ||
	    !runtime_read(pid, found.address, characters, count * found.width))
		return NULL;
	python_text_to_utf8(characters, count, found.width, text);
	return xstrdup(text);
}

/* An entry ends in its key and its value. */
struct dict_entries {
	uint64_t address;
	size_t count, words;
};

static struct dict_entries find_entries(const struct python_heap *heap, uint64_t keys)
{
	uint64_t head[5];

	runtime_read(heap->process->pid, keys, head, sizeof(head));
	if (heap->offsets.minor <= 10) {
		uint64_t slots = head[1], width = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4;

		return (struct dict_entries){ keys + 40 + slots * width, head[4], 3 };
	}

	uint64_t index_bytes = 1ULL << (head[1] >> 8 & 63);
	bool has_hashes = !(head[1] >> 16 & 0xff);

	return (struct dict_entries){ keys + 32 + index_bytes, head[3], has_hashes ? 3 : 2 };
}

/* From 3.13, a few bytes of counts come before the values. */
static uint64_t first_value(const struct python_heap *heap, uint64_t values)
{
	return values + (heap->offsets.attributes == ATTRIBUTES_FOLLOWING ? 8 : 0);
}

/* `apart` is where the values are, if not beside their keys. */
static void read_items(const struct python_heap *heap, uint64_t keys, uint64_t apart,
		       dict_items *out)
{
	pid_t pid = heap->process->pid;
	struct dict_entries entries = find_entries(heap, keys);
	size_t count = MIN(entries.count, MAX_DICT_ENTRIES);
	_cleanup_free_ uint64_t *words = xcalloc(count * entries.words + 1, 8);
	_cleanup_free_ uint64_t *values = xcalloc(count + 1, 8);

	runtime_read(pid, entries.address, words, 8 * count * entries.words);
	if (apart)
		runtime_read(pid, first_value(heap, apart), values, 8 * count);
	for (size_t i = 0; i < count; i++) {
		const uint64_t *end = words + (i + 1) * entries.words;
		struct dict_item item = { end[-2], apart ? values[i] : end[-1] };

		if (item.key && item.value)
			vec_push(out, item);
	}
}

void dict_read(const struct python_heap *heap, uint64_t dict, dict_items *out)
{
	read_items(heap, object_field(heap, dict, DICT_KEYS), object_field(heap, dict, DICT_VALUES),
		   out);
}

static bool string_is(const struct python_heap *heap, uint64_t string, const char *wanted)
{
	if (object_field(heap, string, PYTHON_OBJECT_BODY) != strlen(wanted))
		return false;

	_cleanup_free_ char *text =
		string_read(&heap->process->layout.python, heap->process->pid, string);

	return text && !strcmp(text, wanted);
}

/* Names are interned, so the str that matched last time nearly always spares reading the others. */
static uint64_t find_item(struct python_heap *heap, const dict_items *items, const char *key)
{
	struct map_entry *last = map_insert(&heap->keys, hash_bytes(key, strlen(key)));

	vec_for_each(item, items)
		if (item->key == last->value && string_is(heap, item->key, key))
			return item->value;
	vec_for_each(item, items) {
		if (string_is(heap, item->key, key)) {
			last->value = item->key;
			return item->value;
		}
	}
	return 0;
}

uint64_t dict_find(struct python_heap *heap, uint64_t dict, const char *key)
{
	_cleanup_vec_ dict_items items = {};

	dict_read(heap, dict, &items);
	return find_item(heap, &items, key);
}

void set_read(const struct python_heap *heap, uint64_t set, object_list *out)
{
	struct {
		uint64_t key;
		int64_t hash; /* -1 where one was taken out */
	} slots[512];
	uint64_t table = object_field(heap, set, SET_TABLE);
	size_t count = MIN(object_field(heap, set, SET_MASK) + 1, MAX_SET_SLOTS);

	for (size_t done = 0; done < count; done += ARRAY_SIZE(slots)) {
		size_t batch = MIN(count - done, ARRAY_SIZE(slots));

		if (!runtime_read(heap->process->pid, table + done * sizeof(*slots), slots,
				  batch * sizeof(*slots)))
			return;
		for (size_t i = 0; i < batch; i++)
			if (slots[i].key && slots[i].hash != -1)
				vec_push(out, slots[i].key);
	}
}

uint64_t instance_attribute(struct python_heap *heap, uint64_t instance, const char *name)
{
	const struct python_layout *layout = &heap->process->layout.python;
	enum python_attributes style = heap->offsets.attributes;
	uint64_t type = object_field(heap, instance, PYTHON_OBJECT_TYPE), values = 0;
	pid_t pid = heap->process->pid;
	_cleanup_vec_ dict_items items = {};

	if (style == ATTRIBUTES_IN_DICT)
		return dict_find(
			heap,
			object_field(heap, instance, object_field(heap, type, TYPE_DICT_OFFSET)),
			name);

	/* The collector's two words lie between this and the object, but not without the GIL. */
	uint64_t dict = runtime_read_word(pid, instance - 24 + layout->header_extra);

	if (style == ATTRIBUTES_BEFORE && !dict)
		values = runtime_read_word(pid, instance - 32);
	else if (style == ATTRIBUTES_TAGGED && dict & 1)
		values = dict + 1;
	else if (style == ATTRIBUTES_FOLLOWING && !dict &&
		 object_field(heap, type, TYPE_FLAGS) & TYPE_HAS_INLINE_VALUES)
		values = instance + object_field(heap, type, TYPE_BASIC_SIZE);
	if (!values)
		return dict_find(heap, dict, name);
	read_items(heap, object_field(heap, type, heap->offsets.type_keys), values, &items);
	return find_item(heap, &items, name);
}
