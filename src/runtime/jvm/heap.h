/* The objects of the JDK's own classes that lead to virtual threads, and to their frames. */
#pragma once

#include "bpf/layouts/jvm.h"
#include "runtime/jvm/objects.h"

enum jdk_class {
	JDK_THREAD,
	JDK_VIRTUAL_THREAD,
	JDK_THREAD_CONTINUATION, /* loaded with the first virtual thread */
	JDK_CONTINUATION,
	JDK_STACK_CHUNK,
	JDK_CONTAINERS,
	JDK_TRACKING_ROOT,
	JDK_COUNTING_ROOT,
	JDK_PER_TASK_EXECUTOR,
	JDK_SHARED_CONTAINER,
	JDK_SCOPE,
	JDK_FLOCK_CONTAINER,
	JDK_FLOCK,
	JDK_REFERENCE,
	JDK_MAP,
	JDK_MAP_VIEW,
	JDK_MAP_NODE,
	JDK_MAP_TREE,
	JDK_MAP_FORWARD,
	JDK_CLASS_COUNT,
};

enum jdk_field {
	JDK_THREAD_ID,
	JDK_THREAD_SCOPES,
	JDK_THREAD_STATE,
	JDK_THREAD_CONT,
	JDK_CONTINUATION_TAIL,
	JDK_CHUNK_PARENT,
	JDK_CHUNK_SIZE,
	JDK_CHUNK_SP,
	JDK_CHUNK_BOTTOM,
	JDK_CHUNK_ARGUMENTS, /* in the first updates of Java 21, in place of the bottom */
	JDK_ALL_CONTAINERS,
	JDK_ROOT_THREADS,
	JDK_EXECUTOR_THREADS,
	JDK_SHARED_THREADS,
	JDK_SCOPE_PREVIOUS,
	JDK_CONTAINER_FLOCK,
	JDK_FLOCK_THREADS,
	JDK_REFERENT,
	JDK_VIEW_MAP,
	JDK_MAP_TABLE,
	JDK_NODE_KEY,
	JDK_NODE_NEXT,
	JDK_TREE_FIRST,
	JDK_FORWARD_TABLE,
	JDK_FIELD_COUNT,
};

/* Zero-initialise it, and set `layout` and `pid`. */
struct java_heap {
	const struct hotspot_layout *layout;
	pid_t pid;
	struct java_objects objects;
	uint64_t reference_base;
	uint32_t reference_shift;
	uint64_t boot_loader, newest_class;
	uint64_t classes[JDK_CLASS_COUNT]; /* 0 until loaded */
	struct jvm_class_test tests[JDK_CLASS_COUNT];
	uint32_t offsets[JDK_FIELD_COUNT]; /* likewise */
};

/* A copy of an object's first bytes. All zeros if it could not be read. */
struct java_object {
	uint64_t address;
	uint8_t bytes[256];
};

struct java_array {
	uint64_t items; /* the address of the first */
	uint32_t length;
};

/* Takes in the classes that have been loaded since the last call. */
void java_heap_update(struct java_heap *heap);

void java_heap_read(const struct java_heap *heap, uint64_t address, struct java_object *out);
/* Exactly that class, and none derived from it. */
bool java_heap_is(const struct java_heap *heap, const struct java_object *object,
		  enum jdk_class class);
/* These give 0 for a field that is not known. */
uint64_t java_heap_number(const struct java_heap *heap, const struct java_object *object,
			  enum jdk_field field, size_t size);
uint64_t java_heap_reference(const struct java_heap *heap, const struct java_object *object,
			     enum jdk_field field);
/* Reads the object, and gives the reference in it. */
uint64_t java_heap_follow(const struct java_heap *heap, uint64_t address, enum jdk_field field);
uint64_t java_heap_static(const struct java_heap *heap, enum jdk_field field);
/* A static int. False if the class has none of that name. */
bool java_heap_constant(const struct java_heap *heap, enum jdk_class class, const char *name,
			uint32_t *out);

struct java_array java_heap_array(const struct java_heap *heap, uint64_t address);
/* Reads `count` references from `first` on, which must lie within it. False if it cannot. */
bool java_heap_items(const struct java_heap *heap, struct java_array array, size_t first,
		     size_t count, uint64_t *out);
