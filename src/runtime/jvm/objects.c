/* The forms are those of oops/fieldInfo.hpp, oops/markWord.hpp and oops/compressedOops.hpp. */
#include "runtime/jvm/objects.h"

enum {
	SINCE_THREAD_HANDLES = 16,
	MAX_FLAGS = 4096,
	MAX_SUPERCLASSES = 16,
	MAX_FIELDS_BYTES = 4096,

	CLASS_IN_HEADER = 8,
	CLASS_IN_MARK_SHIFT = 42,
	ARRAY_ITEMS_AT = 4,
	OFFSET_TAG_BITS = 2,
	/* In a stream, each of these flags adds a number: a value, a signature, a padding group. */
	FLAGS_WITH_NUMBER = 1 << 0 | 1 << 2 | 1 << 4,
};

static const struct {
	const char *class, *name;
	bool is_reference; /* or else a long */
} known_fields[JAVA_FIELD_COUNT] = {
	[JAVA_PARK_BLOCKER] = { "java/lang/Thread", "parkBlocker", true },
	[JAVA_NATIVE_THREAD] = { "java/lang/Thread", "eetop", false },
	[JAVA_LOCK_OWNER] = { "java/util/concurrent/locks/AbstractOwnableSynchronizer",
			      "exclusiveOwnerThread", true },
};

void java_objects_init(struct java_objects *objects, const struct hotspot_layout *layout, pid_t tid)
{
	const struct {
		const char *name;
		bool *value;
	} wanted[] = {
		{ "UseCompressedOops", &objects->narrow_references },
		{ "UseCompressedClassPointers", &objects->narrow_classes },
		{ "UseCompactObjectHeaders", &objects->compact_headers },
		{ "UseZGC", &objects->uses_zgc },
		{ "UseShenandoahGC", &objects->uses_shenandoah },
	};
	uint64_t flag = hotspot_peek(layout, tid, 0, FLAGS, 8);
	uint64_t count = hotspot_peek(layout, tid, 0, FLAG_COUNT, 8);

	*objects = (struct java_objects){ .layout = layout };
	for (size_t i = 0; i < count && i < MAX_FLAGS; i++, flag += layout->sizes[TYPE_FLAG]) {
		char name[32] = {};

		memory_read(tid, hotspot_peek(layout, tid, flag, FLAG_NAME, 8), name,
			    sizeof(name) - 1);
		for (size_t known = 0; known < ARRAY_SIZE(wanted); known++)
			if (!strcmp(name, wanted[known].name))
				*wanted[known].value = memory_peek(
					tid, hotspot_peek(layout, tid, flag, FLAG_ADDRESS, 8), 1);
	}
}

static uint64_t widen(const struct hotspot_layout *layout, pid_t tid, uint64_t narrow,
		      enum hotspot_field base, enum hotspot_field shift)
{
	if (!narrow)
		return 0;
	return hotspot_peek(layout, tid, 0, base, 8) +
	       (narrow << hotspot_peek(layout, tid, 0, shift, 4) % 32);
}

uint64_t java_class_of(const struct java_objects *objects, pid_t tid, uint64_t object)
{
	if (!objects->narrow_classes)
		return memory_peek(tid, object + CLASS_IN_HEADER, 8);
	return widen(objects->layout, tid,
		     objects->compact_headers ? memory_peek(tid, object, 8) >> CLASS_IN_MARK_SHIFT
					      : memory_peek(tid, object + CLASS_IN_HEADER, 4),
		     NARROW_CLASS_BASE, NARROW_CLASS_SHIFT);
}

struct jvm_class_test java_class_test(const struct java_objects *objects, pid_t tid, uint64_t class)
{
	uint64_t narrow = (class - hotspot_peek(objects->layout, tid, 0, NARROW_CLASS_BASE, 8)) >>
			  hotspot_peek(objects->layout, tid, 0, NARROW_CLASS_SHIFT, 4) % 32;

	if (!objects->narrow_classes)
		return (struct jvm_class_test){ UINT64_MAX, class, CLASS_IN_HEADER };
	if (!objects->compact_headers)
		return (struct jvm_class_test){ UINT32_MAX, narrow, CLASS_IN_HEADER };
	return (struct jvm_class_test){ UINT64_MAX << CLASS_IN_MARK_SHIFT,
					narrow << CLASS_IN_MARK_SHIFT, 0 };
}

uint64_t java_object_of_thread(const struct hotspot_layout *layout, pid_t tid, uint64_t thread)
{
	uint64_t object = hotspot_peek(layout, tid, thread, THREAD_OBJECT, 8);

	return layout->version < SINCE_THREAD_HANDLES ? object : memory_peek(tid, object, 8);
}

/* The object's class, or the one above it, that has this name; or 0. */
static uint64_t find_class(const struct java_objects *objects, pid_t tid, uint64_t object,
			   const char *wanted)
{
	uint64_t class = java_class_of(objects, tid, object);
	char name[HOTSPOT_SYMBOL_SIZE];

	for (int i = 0; i < MAX_SUPERCLASSES && class; i++) {
		if (!hotspot_class_name(objects->layout, tid, class, name))
			return 0;
		if (!strcmp(name, wanted))
			return class;
		class = hotspot_peek(objects->layout, tid, class, CLASS_SUPER, 8);
	}
	return 0;
}

struct field_info {
	uint32_t name_index, offset;
};

/* Until Java 20, a field is six 16-bit numbers. */
static struct field_info next_in_array(struct cursor *cursor)
{
	uint16_t parts[6] = {};

	cursor_read(cursor, parts, sizeof(parts));
	return (struct field_info){ parts[1],
				    ((uint32_t)parts[5] << 16 | parts[4]) >> OFFSET_TAG_BITS };
}

static struct field_info next_in_stream(const struct hotspot_layout *layout, struct cursor *cursor)
{
	uint32_t parts[5]; /* name, signature, offset, access and flags */

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = hotspot_read_number(layout, cursor);
	for (int more = __builtin_popcount(parts[4] & FLAGS_WITH_NUMBER); more; more--)
		hotspot_read_number(layout, cursor);
	return (struct field_info){ parts[0], parts[2] };
}

uint32_t java_field_offset(const struct hotspot_layout *layout, pid_t tid, uint64_t class,
			   const char *wanted)
{
	bool is_stream = layout->found[CLASS_FIELD_STREAM];
	uint64_t pool = hotspot_peek(layout, tid, class, CLASS_POOL, 8);
	uint64_t array =
		hotspot_peek(layout, tid, class, is_stream ? CLASS_FIELD_STREAM : CLASS_FIELDS, 8);
	uint8_t bytes[MAX_FIELDS_BYTES];
	struct cursor cursor =
		cursor_over(bytes, memory_read(tid, array + ARRAY_ITEMS_AT, bytes, sizeof(bytes)));
	uint32_t count = is_stream ? hotspot_read_number(layout, &cursor)
				   : hotspot_peek(layout, tid, class, CLASS_FIELD_COUNT, 2);
	char name[HOTSPOT_SYMBOL_SIZE];

	if (is_stream)
		hotspot_read_number(layout, &cursor); /* how many fields the JVM has added */
	while (count--) {
		struct field_info field =
			is_stream ? next_in_stream(layout, &cursor) : next_in_array(&cursor);

		if (cursor.failed)
			break;
		if (hotspot_pool_text(layout, tid, pool, field.name_index, name) &&
		    !strcmp(name, wanted))
			return field.offset;
	}
	return 0;
}

uint64_t java_object_field(struct java_objects *objects, pid_t tid, uint64_t object,
			   enum java_field field)
{
	uint64_t class = object ? find_class(objects, tid, object, known_fields[field].class) : 0;
	uint32_t *offset = &objects->offsets[field];

	if (class && !*offset)
		*offset = java_field_offset(objects->layout, tid, class, known_fields[field].name);
	if (!class || !*offset)
		return 0;
	if (!known_fields[field].is_reference || !objects->narrow_references)
		return memory_peek(tid, object + *offset, 8);
	return widen(objects->layout, tid, memory_peek(tid, object + *offset, 4), NARROW_OOP_BASE,
		     NARROW_OOP_SHIFT);
}
