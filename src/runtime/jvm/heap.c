/* The forms are those of oops/klass.hpp, oops/arrayOop.hpp and oops/markWord.hpp. */
#include "runtime/jvm/heap.h"

enum {
	MAX_BOOT_CLASSES = 1 << 16,
	FORWARDED = 3,           /* in the lowest bits of a mark; the others are the new address */
	ARRAY_HEADER_SHIFT = 16, /* in a layout helper, which for an array is negative */
};

#define VM "jdk/internal/vm/"
#define MAP "java/util/concurrent/ConcurrentHashMap"

static const char *const class_names[JDK_CLASS_COUNT] = {
	[JDK_THREAD] = "java/lang/Thread",
	[JDK_VIRTUAL_THREAD] = "java/lang/VirtualThread",
	[JDK_THREAD_CONTINUATION] = "java/lang/VirtualThread$VThreadContinuation",
	[JDK_CONTINUATION] = VM "Continuation",
	[JDK_STACK_CHUNK] = VM "StackChunk",
	[JDK_CONTAINERS] = VM "ThreadContainers",
	[JDK_TRACKING_ROOT] = VM "ThreadContainers$RootContainer$TrackingRootContainer",
	[JDK_COUNTING_ROOT] = VM "ThreadContainers$RootContainer$CountingRootContainer",
	[JDK_PER_TASK_EXECUTOR] = "java/util/concurrent/ThreadPerTaskExecutor",
	[JDK_SHARED_CONTAINER] = VM "SharedThreadContainer",
	[JDK_SCOPE] = VM "StackableScope",
	[JDK_FLOCK_CONTAINER] = "jdk/internal/misc/ThreadFlock$ThreadContainerImpl",
	[JDK_FLOCK] = "jdk/internal/misc/ThreadFlock",
	[JDK_REFERENCE] = "java/lang/ref/Reference",
	[JDK_MAP] = MAP,
	[JDK_MAP_VIEW] = MAP "$CollectionView",
	[JDK_MAP_NODE] = MAP "$Node",
	[JDK_MAP_TREE] = MAP "$TreeBin",
	[JDK_MAP_FORWARD] = MAP "$ForwardingNode",
};

static const struct {
	enum jdk_class class;
	const char *name;
} fields[JDK_FIELD_COUNT] = {
	[JDK_THREAD_ID] = { JDK_THREAD, "tid" },
	[JDK_THREAD_SCOPES] = { JDK_THREAD, "headStackableScopes" },
	[JDK_THREAD_STATE] = { JDK_VIRTUAL_THREAD, "state" },
	[JDK_THREAD_CONT] = { JDK_VIRTUAL_THREAD, "cont" },
	[JDK_CONTINUATION_TAIL] = { JDK_CONTINUATION, "tail" },
	[JDK_CHUNK_PARENT] = { JDK_STACK_CHUNK, "parent" },
	[JDK_CHUNK_SIZE] = { JDK_STACK_CHUNK, "size" },
	[JDK_CHUNK_SP] = { JDK_STACK_CHUNK, "sp" },
	[JDK_CHUNK_BOTTOM] = { JDK_STACK_CHUNK, "bottom" },
	[JDK_CHUNK_ARGUMENTS] = { JDK_STACK_CHUNK, "argsize" },
	[JDK_ALL_CONTAINERS] = { JDK_CONTAINERS, "CONTAINER_REGISTRY" },
	[JDK_ROOT_THREADS] = { JDK_TRACKING_ROOT, "VTHREADS" },
	[JDK_EXECUTOR_THREADS] = { JDK_PER_TASK_EXECUTOR, "threads" },
	[JDK_SHARED_THREADS] = { JDK_SHARED_CONTAINER, "virtualThreads" },
	[JDK_SCOPE_PREVIOUS] = { JDK_SCOPE, "previous" },
	[JDK_CONTAINER_FLOCK] = { JDK_FLOCK_CONTAINER, "flock" },
	[JDK_FLOCK_THREADS] = { JDK_FLOCK, "threads" },
	[JDK_REFERENT] = { JDK_REFERENCE, "referent" },
	[JDK_VIEW_MAP] = { JDK_MAP_VIEW, "map" },
	[JDK_MAP_TABLE] = { JDK_MAP, "table" },
	[JDK_NODE_KEY] = { JDK_MAP_NODE, "key" },
	[JDK_NODE_NEXT] = { JDK_MAP_NODE, "next" },
	[JDK_TREE_FIRST] = { JDK_MAP_TREE, "first" },
	[JDK_FORWARD_TABLE] = { JDK_MAP_FORWARD, "nextTable" },
};

static uint64_t peek(const struct java_heap *heap, uint64_t base, enum hotspot_field field,
		     size_t size)
{
	return hotspot_peek(heap->layout, heap->pid, base, field, size);
}

static void take_class(struct java_heap *heap, uint64_t address)
{
	char name[HOTSPOT_SYMBOL_SIZE];
	size_t class = 0;

	if (!hotspot_class_name(heap->layout, heap->pid, address, name))
		return;
	while (class < JDK_CLASS_COUNT && strcmp(name, class_names[class]) != 0)
		class ++;
	if (class == JDK_CLASS_COUNT || heap->classes[class])
		return;
	heap->classes[class] = address;
	heap->tests[class] = java_class_test(&heap->objects, heap->pid, address);
	for (size_t i = 0; i < JDK_FIELD_COUNT; i++)
		if (fields[i].class == class)
			heap->offsets[i] =
				java_field_offset(heap->layout, heap->pid, address, fields[i].name);
}

/* The boot loader puts each new class first in its list, and never unloads one. */
void java_heap_update(struct java_heap *heap)
{
	if (!heap->boot_loader) {
		heap->boot_loader = peek(heap, peek(heap, 0, THREAD_CLASS, 8), CLASS_LOADER, 8);
		if (!heap->boot_loader)
			return;
		java_objects_init(&heap->objects, heap->layout, heap->pid);
		heap->reference_base = peek(heap, 0, NARROW_OOP_BASE, 8);
		heap->reference_shift = peek(heap, 0, NARROW_OOP_SHIFT, 4) % 32;
	}

	uint64_t newest = peek(heap, heap->boot_loader, LOADER_CLASSES, 8), class = newest;

	for (int i = 0; class && class != heap->newest_class && i < MAX_BOOT_CLASSES; i++) {
		take_class(heap, class);
		class = peek(heap, class, CLASS_NEXT, 8);
	}
	heap->newest_class = newest;
}

static uint64_t number_at(const struct java_object *object, size_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset + size <= sizeof(object->bytes))
		memcpy(&value, object->bytes + offset, size);
	return value;
}

static void read_in_place(const struct java_heap *heap, uint64_t address, struct java_object *out)
{
	*out = (struct java_object){};
	if (address && memory_read(heap->pid, address, out->bytes, sizeof(out->bytes)))
		out->address = address;
}

/* Shenandoah moves objects while the program runs, and mends the references to them later. */
void java_heap_read(const struct java_heap *heap, uint64_t address, struct java_object *out)
{
	read_in_place(heap, address, out);
	if (heap->objects.uses_shenandoah && (number_at(out, 0, 8) & FORWARDED) == FORWARDED)
		read_in_place(heap, number_at(out, 0, 8) - FORWARDED, out);
}

bool java_heap_is(const struct java_heap *heap, const struct java_object *object,
		  enum jdk_class class)
{
	const struct jvm_class_test *test = &heap->tests[class];

	return heap->classes[class] &&
	       (number_at(object, test->offset, 8) & test->mask) == test->value;
}

uint64_t java_heap_number(const struct java_heap *heap, const struct java_object *object,
			  enum jdk_field field, size_t size)
{
	return heap->offsets[field] ? number_at(object, heap->offsets[field], size) : 0;
}

static size_t reference_size(const struct java_heap *heap)
{
	return heap->objects.narrow_references ? 4 : 8;
}

static uint64_t widen(const struct java_heap *heap, uint64_t reference)
{
	return reference && heap->objects.narrow_references
		       ? heap->reference_base + (reference << heap->reference_shift)
		       : reference;
}

uint64_t java_heap_reference(const struct java_heap *heap, const struct java_object *object,
			     enum jdk_field field)
{
	return widen(heap, java_heap_number(heap, object, field, reference_size(heap)));
}

uint64_t java_heap_follow(const struct java_heap *heap, uint64_t address, enum jdk_field field)
{
	struct java_object object;

	java_heap_read(heap, address, &object);
	return java_heap_reference(heap, &object, field);
}

/* Static fields are in the class's java.lang.Class. Returns 0 if that is not yet there. */
static uint64_t mirror_of(const struct java_heap *heap, enum jdk_class class)
{
	struct java_object mirror;

	if (!heap->classes[class])
		return 0;
	java_heap_read(heap,
		       memory_peek(heap->pid, peek(heap, heap->classes[class], CLASS_MIRROR, 8), 8),
		       &mirror);
	return mirror.address;
}

uint64_t java_heap_static(const struct java_heap *heap, enum jdk_field field)
{
	uint64_t mirror = heap->offsets[field] ? mirror_of(heap, fields[field].class) : 0;

	return mirror ? widen(heap, memory_peek(heap->pid, mirror + heap->offsets[field],
						reference_size(heap)))
		      : 0;
}

bool java_heap_constant(const struct java_heap *heap, enum jdk_class class, const char *name,
			uint32_t *out)
{
	uint32_t offset = java_field_offset(heap->layout, heap->pid, heap->classes[class], name);
	uint64_t mirror = offset ? mirror_of(heap, class) : 0;

	return mirror && memory_read(heap->pid, mirror + offset, out, sizeof(*out)) == sizeof(*out);
}

struct java_array java_heap_array(const struct java_heap *heap, uint64_t address)
{
	const struct java_objects *objects = &heap->objects;
	size_t length_at = objects->compact_headers ? 8 : objects->narrow_classes ? 12 : 16;
	struct java_object array;

	java_heap_read(heap, address, &array);
	if (!array.address)
		return (struct java_array){};

	uint32_t helper =
		peek(heap, java_class_of(objects, heap->pid, array.address), CLASS_LAYOUT, 4);

	if ((int32_t)helper >= 0)
		return (struct java_array){};
	return (struct java_array){ array.address + (helper >> ARRAY_HEADER_SHIFT & 0xff),
				    number_at(&array, length_at, 4) };
}

bool java_heap_items(const struct java_heap *heap, struct java_array array, size_t first,
		     size_t count, uint64_t *out)
{
	size_t size = reference_size(heap);

	if (memory_read(heap->pid, array.items + first * size, out, count * size) != count * size)
		return false;
	/* Backwards, so that narrow ones are widened in place. */
	for (size_t i = count; i--;) {
		uint64_t reference = 0;

		memcpy(&reference, (const uint8_t *)out + i * size, size);
		out[i] = widen(heap, reference);
	}
	return true;
}
