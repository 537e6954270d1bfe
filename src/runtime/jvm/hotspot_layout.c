#include "runtime/jvm/hotspot_layout.h"

#include "host/memory.h"

#define MAX_TABLE_ENTRIES 4096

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
	char text[32];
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
			layout->found |= HOTSPOT_BIT(field);
		}
	}
}

static uint64_t read_type_size(pid_t tid, uint64_t table, const char *type)
{
	struct type_entry entry;

	for (size_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
		if (!read_entry(tid, table, i, &entry, sizeof(entry)) || !entry.type)
			break;
		if (!strcmp(peek_name(tid, entry.type).text, type))
			return entry.size;
	}
	return 0;
}

void hotspot_layout_read(const struct module *jvm, pid_t tid, struct hotspot_layout *out)
{
	*out = (struct hotspot_layout){};
	if (peek_global(jvm, tid, "gHotSpotVMStructEntryArrayStride") !=
		    sizeof(struct field_entry) ||
	    peek_global(jvm, tid, "gHotSpotVMTypeEntryArrayStride") != sizeof(struct type_entry))
		return;

	uint64_t types = peek_global(jvm, tid, "gHotSpotVMTypes");

	read_fields(out, tid, peek_global(jvm, tid, "gHotSpotVMStructs"));
	out->pool_size = read_type_size(tid, types, "ConstantPool");
	out->block_size = read_type_size(tid, types, "HeapBlock");
}
