/* Where HotSpot keeps things, from the table of its structures that it exports for debuggers. */
#pragma once

#include "host/memory.h"
#include "unwind/module.h"

enum hotspot_field {
	/* Every JVM that is read has these. */
	INTERPRETER_CODE,
	QUEUE_BUFFER,
	QUEUE_LIMIT,
	METHOD_CONSTANTS,
	CONSTANTS_POOL,
	CONSTANTS_NAME_INDEX,
	CONSTANTS_SIZE,
	CONSTANTS_FLAGS,
	CONSTANTS_CODE_SIZE,
	POOL_HOLDER,
	POOL_LENGTH,
	CLASS_NAME,
	SYMBOL_LENGTH,
	JAVA_VERSION,
	SYMBOL_BODY,
	/* For the code cache. */
	HEAP_CODE,
	HEAP_SEGMENTS,
	HEAP_SEGMENT_BITS,
	SPACE_START,
	SPACE_END,
	BLOCK_USED,
	BLOB_NAME,
	BLOB_FRAME_WORDS,
	COMPILED_METHOD,
	COMPILED_ID,
	COMPILED_SAVED_PC_OFFSET,
	COMPILED_STUBS_OFFSET,
	COMPILED_CALLS_OFFSET,
	/* Which of these exist depends on the version. */
	CACHE_HEAP,
	CACHE_HEAPS,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	POOL_SOURCE_INDEX,
	CLASS_SOURCE_INDEX,
	BLOB_CODE,
	BLOB_CODE_OFFSET,
	BLOB_DATA_OFFSET,
	BLOB_MUTABLE_DATA,
	BLOB_RELOCATION_SIZE,
	COMPILED_SCOPES,
	COMPILED_SCOPES_OFFSET,
	COMPILED_DEPENDENCIES_OFFSET,
	COMPILED_METADATA_OFFSET,
	COMPILED_IMMUTABLE_DATA,
	COMPILED_DEOPT,
	COMPILED_DEOPT_OFFSET,
	COMPILED_HANDLE_DEOPT,
	COMPILED_HANDLE_DEOPT_OFFSET,
	/* For the collector, and for objects. */
	COLLECTOR,
	COLLECTOR_COUNT,
	COLLECTOR_ACTIVE,
	FLAGS,
	FLAG_COUNT,
	FLAG_NAME,
	FLAG_ADDRESS,
	NARROW_OOP_BASE,
	NARROW_OOP_SHIFT,
	NARROW_CLASS_BASE,
	NARROW_CLASS_SHIFT,
	CLASS_SUPER,
	CLASS_POOL,
	CLASS_FIELDS,
	CLASS_FIELD_COUNT,
	CLASS_FIELD_STREAM,
	/* For threads and monitors. */
	FIRST_THREAD,
	THREAD_NEXT,
	THREAD_LIST,
	THREAD_LIST_LENGTH,
	THREAD_LIST_ITEMS,
	THREAD_OS_THREAD,
	OS_THREAD_ID,
	THREAD_STACK_BASE,
	THREAD_STACK_SIZE,
	THREAD_OBJECT,
	THREAD_PENDING_MONITOR,
	THREAD_OWNER_ID,
	THREAD_LOCK_STACK,
	LOCK_STACK_TOP,
	LOCK_STACK_ITEMS,
	MONITOR_OBJECT,
	MONITOR_OWNER,
	MONITOR_STACK_LOCKER,
	/* For virtual threads. */
	THREAD_CURRENT_OBJECT,
	OS_THREAD_PTHREAD,
	THREAD_CLASS,
	CLASS_LOADER,
	LOADER_CLASSES,
	CLASS_NEXT,
	CLASS_MIRROR,
	CLASS_LAYOUT,
	HOTSPOT_FIELD_COUNT,
};

enum hotspot_type {
	TYPE_POOL,
	TYPE_CONSTANTS,
	TYPE_BLOCK,
	TYPE_FLAG,
	HOTSPOT_TYPE_COUNT,
};

enum {
	HOTSPOT_OLDEST_VERSION = 8,
	HOTSPOT_NEWEST_VERSION = 25,
};

struct hotspot_layout {
	uint64_t fields[HOTSPOT_FIELD_COUNT]; /* offsets; for a static field, its address */
	bool found[HOTSPOT_FIELD_COUNT];
	uint64_t sizes[HOTSPOT_TYPE_COUNT]; /* 0 if not found */
	uint32_t version;                   /* of Java; 0 until the JVM has set it */
};

/* `jvm` is libjvm.so. Finds nothing in a table of an unknown form. */
void hotspot_layout_read(const struct module *jvm, pid_t tid, struct hotspot_layout *out);
/* Whether it has all fields up to this one. */
bool hotspot_layout_has_through(const struct hotspot_layout *layout, enum hotspot_field last);
/* The tables give offsets, but not what the bytes there mean: that goes by the version. */
bool hotspot_version_is_known(const struct hotspot_layout *layout);

/* A field of the structure at `base`, which is 0 for a static one. 0 if there is no such field. */
static inline uint64_t hotspot_peek(const struct hotspot_layout *layout, pid_t tid, uint64_t base,
				    enum hotspot_field field, size_t size)
{
	return layout->found[field] ? memory_peek(tid, base + layout->fields[field], size) : 0;
}
