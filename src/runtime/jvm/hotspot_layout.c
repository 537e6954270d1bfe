#include "runtime/jvm/hotspot_layout.h"

#define MAX_TABLE_ENTRIES 4096
/* Until Java 9, HotSpot had numbers of its own: Java 8's was 25. */
#define OLD_NUMBERS_AHEAD 17

/* The names are those of runtime/vmStructs.cpp. A field that moved has a row for each place. */
static const struct {
	enum hotspot_field field;
	const char *type, *name;
} field_names[] = {
	{ INTERPRETER_CODE, "AbstractInterpreter", "_code" },
	{ QUEUE_BUFFER, "StubQueue", "_stub_buffer" },
	{ QUEUE_LIMIT, "StubQueue", "_buffer_limit" },
	{ METHOD_CONSTANTS, "Method", "_constMethod" },
	{ CONSTANTS_POOL, "ConstMethod", "_constants" },
	{ CONSTANTS_NAME_INDEX, "ConstMethod", "_name_index" },
	{ POOL_HOLDER, "ConstantPool", "_pool_holder" },
	{ POOL_LENGTH, "ConstantPool", "_length" },
	{ CLASS_NAME, "Klass", "_name" },
	{ SYMBOL_LENGTH, "Symbol", "_length" },
	{ SYMBOL_BODY, "Symbol", "_body" },
	{ JAVA_VERSION, "Abstract_VM_Version", "_vm_major_version" },
	{ CACHE_HEAPS, "CodeCache", "_heaps" },
	{ ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ ARRAY_ITEMS, "GrowableArray<int>", "_data" },
	{ HEAP_CODE, "CodeHeap", "_memory" },
	{ HEAP_SEGMENTS, "CodeHeap", "_segmap" },
	{ HEAP_SEGMENT_BITS, "CodeHeap", "_log2_segment_size" },
	{ SPACE_START, "VirtualSpace", "_low_boundary" },
	{ SPACE_END, "VirtualSpace", "_high_boundary" },
	{ BLOCK_USED, "HeapBlock::Header", "_used" },
	{ BLOB_NAME, "CodeBlob", "_name" },
	{ BLOB_FRAME_WORDS, "CodeBlob", "_frame_size" },
	{ COMPILED_METHOD, "CompiledMethod", "_method" },
	{ COMPILED_METHOD, "nmethod", "_method" },
	{ COMPILED_ID, "nmethod", "_compile_id" },
	{ COMPILED_SAVED_PC_OFFSET, "nmethod", "_orig_pc_offset" },
	{ COMPILED_STUBS_OFFSET, "nmethod", "_stub_offset" },
	{ COMPILED_CALLS_OFFSET, "nmethod", "_scopes_pcs_offset" },
	{ BLOB_CODE, "CodeBlob", "_code_begin" },
	{ BLOB_CODE_OFFSET, "CodeBlob", "_code_offset" },
	{ BLOB_DATA_OFFSET, "CodeBlob", "_data_offset" },
	{ BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data" },
	{ BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size" },
	{ COMPILED_SCOPES, "CompiledMethod", "_scopes_data_begin" },
	{ COMPILED_SCOPES_OFFSET, "nmethod", "_scopes_data_offset" },
	{ COMPILED_DEPENDENCIES_OFFSET, "nmethod", "_dependencies_offset" },
	{ COMPILED_METADATA_OFFSET, "nmethod", "_metadata_offset" },
	{ COMPILED_IMMUTABLE_DATA, "nmethod", "_immutable_data" },
	{ COMPILED_DEOPT, "CompiledMethod", "_deopt_handler_begin" },
	{ COMPILED_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset" },
	{ COMPILED_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin" },
	{ COMPILED_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset" },
	{ CONSTANTS_SIZE, "ConstMethod", "_constMethod_size" },
	{ CONSTANTS_FLAGS, "ConstMethod", "_flags" },
	{ CONSTANTS_FLAGS, "ConstMethod", "_flags._flags" },
	{ CONSTANTS_CODE_SIZE, "ConstMethod", "_code_size" },
	{ POOL_SOURCE_INDEX, "ConstantPool", "_source_file_name_index" },
	{ CLASS_SOURCE_INDEX, "InstanceKlass", "_source_file_name_index" },
	{ CACHE_HEAP, "CodeCache", "_heap" },
	{ COMPILED_DEOPT_OFFSET, "nmethod", "_deoptimize_offset" },
	{ COMPILED_HANDLE_DEOPT_OFFSET, "nmethod", "_deoptimize_mh_offset" },
	{ COLLECTOR, "Universe", "_collectedHeap" },
	{ COLLECTOR_COUNT, "CollectedHeap", "_total_collections" },
	{ COLLECTOR_ACTIVE, "CollectedHeap", "_is_gc_active" },
	{ COLLECTOR_ACTIVE, "CollectedHeap", "_is_stw_gc_active" },
	{ FLAGS, "Flag", "flags" },
	{ FLAGS, "JVMFlag", "flags" },
	{ FLAG_COUNT, "Flag", "numFlags" },
	{ FLAG_COUNT, "JVMFlag", "numFlags" },
	{ FLAG_NAME, "Flag", "_name" },
	{ FLAG_NAME, "JVMFlag", "_name" },
	{ FLAG_ADDRESS, "Flag", "_addr" },
	{ FLAG_ADDRESS, "JVMFlag", "_addr" },
	{ NARROW_OOP_BASE, "Universe", "_narrow_oop._base" },
	{ NARROW_OOP_BASE, "CompressedOops", "_narrow_oop._base" },
	{ NARROW_OOP_BASE, "CompressedOops", "_base" },
	{ NARROW_OOP_SHIFT, "Universe", "_narrow_oop._shift" },
	{ NARROW_OOP_SHIFT, "CompressedOops", "_narrow_oop._shift" },
	{ NARROW_OOP_SHIFT, "CompressedOops", "_shift" },
	{ NARROW_CLASS_BASE, "Universe", "_narrow_klass._base" },
	{ NARROW_CLASS_BASE, "CompressedKlassPointers", "_narrow_klass._base" },
	{ NARROW_CLASS_BASE, "CompressedKlassPointers", "_base" },
	{ NARROW_CLASS_SHIFT, "Universe", "_narrow_klass._shift" },
	{ NARROW_CLASS_SHIFT, "CompressedKlassPointers", "_narrow_klass._shift" },
	{ NARROW_CLASS_SHIFT, "CompressedKlassPointers", "_shift" },
	{ CLASS_SUPER, "Klass", "_super" },
	{ CLASS_POOL, "InstanceKlass", "_constants" },
	{ CLASS_FIELDS, "InstanceKlass", "_fields" },
	{ CLASS_FIELD_COUNT, "InstanceKlass", "_java_fields_count" },
	{ CLASS_FIELD_STREAM, "InstanceKlass", "_fieldinfo_stream" },
	{ FIRST_THREAD, "Threads", "_thread_list" },
	{ THREAD_NEXT, "JavaThread", "_next" },
	{ THREAD_LIST, "ThreadsSMRSupport", "_java_thread_list" },
	{ THREAD_LIST_LENGTH, "ThreadsList", "_length" },
	{ THREAD_LIST_ITEMS, "ThreadsList", "_threads" },
	{ THREAD_OS_THREAD, "JavaThread", "_osthread" },
	{ THREAD_OS_THREAD, "Thread", "_osthread" },
	{ OS_THREAD_ID, "OSThread", "_thread_id" },
	{ THREAD_STACK_BASE, "JavaThread", "_stack_base" },
	{ THREAD_STACK_SIZE, "JavaThread", "_stack_size" },
	{ THREAD_OBJECT, "JavaThread", "_threadObj" },
	{ THREAD_PENDING_MONITOR, "Thread", "_current_pending_monitor" },
	{ THREAD_PENDING_MONITOR, "JavaThread", "_current_pending_monitor" },
	{ THREAD_OWNER_ID, "JavaThread", "_monitor_owner_id" },
	{ THREAD_LOCK_STACK, "JavaThread", "_lock_stack" },
	{ LOCK_STACK_TOP, "LockStack", "_top" },
	{ LOCK_STACK_ITEMS, "LockStack", "_base[0]" },
	{ MONITOR_OBJECT, "ObjectMonitor", "_object" },
	{ MONITOR_OWNER, "ObjectMonitor", "_owner" },
	{ MONITOR_STACK_LOCKER, "ObjectMonitor", "_stack_locker" },
	{ THREAD_CURRENT_OBJECT, "JavaThread", "_vthread" },
	{ OS_THREAD_PTHREAD, "OSThread", "_pthread_id" },
	{ THREAD_CLASS, "vmClasses", "_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]" },
	{ CLASS_LOADER, "Klass", "_class_loader_data" },
	{ LOADER_CLASSES, "ClassLoaderData", "_klasses" },
	{ CLASS_NEXT, "Klass", "_next_link" },
	{ CLASS_MIRROR, "Klass", "_java_mirror" },
	{ CLASS_LAYOUT, "Klass", "_layout_helper" },
};

static const struct {
	enum hotspot_type type;
	const char *name;
} type_names[] = {
	{ TYPE_POOL, "ConstantPool" }, { TYPE_CONSTANTS, "ConstMethod" },
	{ TYPE_BLOCK, "HeapBlock" },   { TYPE_FLAG, "Flag" },
	{ TYPE_FLAG, "JVMFlag" },
};

/* Entries of gHotSpotVMStructs and gHotSpotVMTypes. Each table ends with one that has no type. */
struct field_entry {
	uint64_t type, name, declared_as;
	int32_t is_static;
	uint64_t offset, address;
};

struct type_entry {
	uint64_t type, base_type;
	int32_t traits[3];
	uint64_t size;
};

static uint64_t peek_global(const struct module *jvm, pid_t tid, const char *name)
{
	uint64_t address;

	return module_find_symbol(jvm, name, &address, NULL) ? memory_peek(tid, address, 8) : 0;
}

/* Enough of a string to compare with any name that we look for. */
struct short_name {
	char text[64];
};

static struct short_name peek_name(pid_t tid, uint64_t address)
{
	struct short_name name = {};

	memory_read(tid, address, name.text, sizeof(name.text) - 1);
	return name;
}

static bool read_entry(pid_t tid, uint64_t table, size_t index, void *entry, size_t size)
{
	return memory_read(tid, table + index * size, entry, size) == size;
}

static void read_fields(struct hotspot_layout *layout, pid_t tid, uint64_t table)
{
	struct field_entry entry;

	for (size_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
		if (!read_entry(tid, table, i, &entry, sizeof(entry)) || !entry.type)
			break;

		struct short_name type = peek_name(tid, entry.type),
				  name = peek_name(tid, entry.name);

		for (size_t known = 0; known < ARRAY_SIZE(field_names); known++) {
			enum hotspot_field field = field_names[known].field;

			if (strcmp(type.text, field_names[known].type) != 0 ||
			    strcmp(name.text, field_names[known].name) != 0)
				continue;
			layout->fields[field] = entry.is_static ? entry.address : entry.offset;
			layout->found[field] = true;
		}
	}
}

static void read_sizes(struct hotspot_layout *layout, pid_t tid, uint64_t table)
{
	struct type_entry entry;

	for (size_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
		if (!read_entry(tid, table, i, &entry, sizeof(entry)) || !entry.type)
			break;

		struct short_name name = peek_name(tid, entry.type);

		for (size_t known = 0; known < ARRAY_SIZE(type_names); known++)
			if (!strcmp(name.text, type_names[known].name))
				layout->sizes[type_names[known].type] = entry.size;
	}
}

void hotspot_layout_read(const struct module *jvm, pid_t tid, struct hotspot_layout *out)
{
	*out = (struct hotspot_layout){};
	if (peek_global(jvm, tid, "gHotSpotVMStructEntryArrayStride") !=
		    sizeof(struct field_entry) ||
	    peek_global(jvm, tid, "gHotSpotVMTypeEntryArrayStride") != sizeof(struct type_entry))
		return;
	read_fields(out, tid, peek_global(jvm, tid, "gHotSpotVMStructs"));
	read_sizes(out, tid, peek_global(jvm, tid, "gHotSpotVMTypes"));
	out->version = hotspot_peek(out, tid, 0, JAVA_VERSION, 4);
	if (out->found[CACHE_HEAP] && out->version > OLD_NUMBERS_AHEAD)
		out->version -= OLD_NUMBERS_AHEAD;
}

bool hotspot_layout_has_through(const struct hotspot_layout *layout, enum hotspot_field last)
{
	return !memchr(layout->found, false, last + 1);
}

bool hotspot_version_is_known(const struct hotspot_layout *layout)
{
	return layout->version == HOTSPOT_OLDEST_VERSION ||
	       (layout->version >= 11 && layout->version <= HOTSPOT_NEWEST_VERSION);
}
