/* Where HotSpot keeps things, from the table of its structures that it exports for debuggers. */
#pragma once

#include "unwind/module.h"

enum hotspot_field {
	/* Every JVM that is read has these. */
	INTERPRETER_CODE,
	QUEUE_BUFFER,
	QUEUE_LIMIT,
	METHOD_CONSTANTS,
	CONSTANTS_POOL,
	CONSTANTS_NAME_INDEX,
	POOL_HOLDER,
	POOL_LENGTH,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_BODY,
	/* For the code cache. */
	JAVA_VERSION,
	CACHE_HEAPS,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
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
	HOTSPOT_FIELD_COUNT,
};

struct hotspot_layout {
	uint64_t fields[HOTSPOT_FIELD_COUNT]; /* offsets; for a static field, its address */
	uint64_t found;                       /* a bit for each field */
	uint64_t pool_size, block_size;       /* of ConstantPool and HeapBlock, or 0 */
};

#define HOTSPOT_BIT(field) (1ULL << (field))
#define HOTSPOT_BITS_THROUGH(field) (2 * HOTSPOT_BIT(field) - 1)

/* `jvm` is libjvm.so. Finds nothing in a table of an unknown form. */
void hotspot_layout_read(const struct module *jvm, pid_t tid, struct hotspot_layout *out);

static inline bool hotspot_layout_has(const struct hotspot_layout *layout, uint64_t bits)
{
	return (layout->found & bits) == bits;
}
