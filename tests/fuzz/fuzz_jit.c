/* What names generated code. Each input is read both as a perf map and as the memory of a JVM. */
#include <fcntl.h>

#include "fake_process.h"
#include "host/memory.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/hotspot_rule.h"
#include "symbols/perf_map.h"
#include "unwind/jit_frames.h"

static bool name_code(struct perf_map *map, uint64_t address)
{
	_cleanup_(arena_deinit) struct arena arena = {};
	const struct perf_map_entry *entry = perf_map_find(map, address);
	_cleanup_free_ char *raw = entry ? perf_map_name(map, entry) : NULL;

	FUZZ_CHECK(!entry || address - entry->start < entry->size);
	if (!raw)
		return false;

	struct jit_name name = jit_name_parse(raw, &arena);

	FUZZ_CHECK(strlen(raw) <= PERF_MAP_MAX_NAME);
	fprintf(fuzz_sink(), "%s %s", name.function, name.file ?: "");
	return true;
}

/* The file grows to its full size, and is then rewritten as its second half. */
static bool read_perf_map(const uint8_t *data, size_t size)
{
	_cleanup_(perf_map_destroyp) struct perf_map *map =
		perf_map_create(open(fuzz_file(data, size / 2), O_RDONLY | O_CLOEXEC));
	_cleanup_free_ char *text = xstrndup((const char *)data, size);
	char *rest = text;
	bool named = false;

	perf_map_refresh(map);
	fuzz_file(data, size);
	perf_map_refresh(map);
	for (const char *line; (line = strsep(&rest, "\n"));)
		named |= name_code(map, strtoull(line, NULL, 16));
	fuzz_file(data + size / 2, size - size / 2);
	name_code(map, 0x1000);
	perf_map_refresh(map);
	return named;
}

/* After these variables come an interpreted frame's method, and a return address. */
static const struct fake_symbol jvm_symbols[] = {
	{ "gHotSpotVMStructEntryArrayStride", 0 },
	{ "gHotSpotVMTypeEntryArrayStride", 8 },
	{ "gHotSpotVMStructs", 16 },
	{ "gHotSpotVMTypes", 24 },
	{},
};

static bool read_compiled_code(const struct hotspot *hotspot, uint64_t return_address)
{
	struct hotspot_cache cache;
	struct hotspot_blob blob;
	struct hotspot_place places[HOTSPOT_MAX_PLACES];

	if (!hotspot_cache_init(&cache, &hotspot->layout, FAKE_PID) ||
	    !hotspot_find_blob(&cache, FAKE_PID, return_address - 1, &blob))
		return false;
	FUZZ_CHECK(strlen(blob.name) < sizeof(blob.name));
	hotspot_rule_at_interrupt(&blob, FAKE_PID, &(struct registers){ .pc = return_address });

	hotspot_blob_lives(&cache, FAKE_PID, blob.address, blob.name_address, blob.compile_id);
	hotspot_places_near(&cache, FAKE_PID, &blob, return_address - 1, places);

	size_t count = hotspot_places_of_call(&cache, FAKE_PID, &blob, return_address, places);

	FUZZ_CHECK(!count || places[count - 1].method == blob.method);
	return count > 1;
}

static bool read_jvm(const uint8_t *data, size_t size)
{
	const struct stack_copy stack = { data, FAKE_BASE, size };
	const struct registers registers = { .values[REG_FP] = FAKE_BASE + 32 + 24,
					     .known = ~0ULL };
	_cleanup_(hotspot_method_deinit) struct hotspot_method method = {};
	uint32_t line = 0;
	struct hotspot hotspot;
	bool inlined = false;

	fake_process_begin(data, size, jvm_symbols);
	if (hotspot_init(&hotspot, &(struct module){}, FAKE_PID)) {
		uint64_t address = hotspot_interpreted_method(&hotspot, 0x1000, &registers, &stack);

		if (hotspot_method_init(&method, &hotspot.layout, FAKE_PID, address))
			line = hotspot_method_line(&method, &hotspot.layout, 3);
		inlined = read_compiled_code(&hotspot, memory_peek(FAKE_PID, FAKE_BASE + 40, 8));
	}
	fake_process_end();
	return line && inlined;
}

static bool run(const uint8_t *data, size_t size)
{
	bool named = read_perf_map(data, size);

	return read_jvm(data, size) || named;
}

/* One method, with one call from a method inlined in it. Returns the array of heaps. */
static uint64_t add_code_cache(fuzz_bytes *memory, uint64_t method)
{
	uint64_t name = fake_text(memory, "nmethod");
	uint64_t metadata = FAKE_WORDS(memory, 0x77, method);
	/* The call at offset 8 is in the scope at 1, whose caller's is at 4. */
	uint64_t records = FAKE_WORDS(memory, 8 | 1ULL << 32, 0, 0x01030101020500);
	uint64_t segments = FAKE_WORDS(memory, 0x0100);
	uint64_t block = FAKE_WORDS(memory, 1, name, 4, method, 1, 0, 80, metadata, 0, 16, records);
	uint64_t heap = FAKE_WORDS(memory, block, block + 128, segments, 0, 6);

	fake_set(memory, FAKE_BASE + 40, block + 8 + 80 + 8);
	return FAKE_WORDS(memory, 1, FAKE_WORDS(memory, heap));
}

enum {
	STATIC_FIELDS = 3
};

/* The seed sets the addresses of the static fields, which come first. */
static struct {
	const char *type, *name;
	uint64_t offset;
} fields[] = {
	{ "AbstractInterpreter", "_code", 0 },
	{ "Abstract_VM_Version", "_vm_major_version", 0 },
	{ "CodeCache", "_heaps", 0 },
	{ "StubQueue", "_stub_buffer", 0 },
	{ "StubQueue", "_buffer_limit", 8 },
	{ "Method", "_constMethod", 0 },
	{ "ConstMethod", "_constants", 0 },
	{ "ConstMethod", "_name_index", 8 },
	{ "ConstMethod", "_constMethod_size", 16 },
	{ "ConstMethod", "_flags", 24 },
	{ "ConstMethod", "_code_size", 32 },
	{ "ConstantPool", "_source_file_name_index", 8 },
	{ "ConstantPool", "_pool_holder", 0 },
	{ "ConstantPool", "_length", 8 },
	{ "Klass", "_name", 0 },
	{ "Symbol", "_length", 0 },
	{ "Symbol", "_body", 2 },
	{ "GrowableArrayBase", "_len", 0 },
	{ "GrowableArray<int>", "_data", 8 },
	{ "CodeHeap", "_memory", 0 },
	{ "CodeHeap", "_segmap", 16 },
	{ "CodeHeap", "_log2_segment_size", 32 },
	{ "VirtualSpace", "_low_boundary", 0 },
	{ "VirtualSpace", "_high_boundary", 8 },
	{ "HeapBlock::Header", "_used", 0 },
	{ "CodeBlob", "_name", 0 },
	{ "CodeBlob", "_frame_size", 8 },
	{ "nmethod", "_method", 16 },
	{ "nmethod", "_compile_id", 24 },
	{ "nmethod", "_scopes_pcs_offset", 32 },
	{ "CodeBlob", "_code_offset", 40 },
	{ "CodeBlob", "_mutable_data", 48 },
	{ "CodeBlob", "_relocation_size", 56 },
	{ "nmethod", "_scopes_data_offset", 64 },
	{ "nmethod", "_immutable_data", 72 },
	{ "nmethod", "_orig_pc_offset", 56 },
	{ "nmethod", "_deopt_handler_offset", 40 },
	{ "nmethod", "_deopt_mh_handler_offset", 40 },
	{ "nmethod", "_stub_offset", 40 },
	/* Those of older versions, for the fuzzer to point somewhere. */
	{ "CodeBlob", "_code_begin", 48 },
	{ "CompiledMethod", "_deopt_handler_begin", 48 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", 48 },
	{ "CodeBlob", "_data_offset", 56 },
	{ "CompiledMethod", "_scopes_data_begin", 72 },
	{ "nmethod", "_dependencies_offset", 64 },
	{ "nmethod", "_metadata_offset", 56 },
};

static void add_jvm_seed(fuzz_bytes *memory)
{
	uint64_t table[ARRAY_SIZE(fields) + 1][6] = {};

	FAKE_WORDS(memory, sizeof(table[0]), 40, 0, 0, 0, 0);

	uint64_t queue = FAKE_WORDS(memory, 0x1000, 0x1000);
	uint64_t class_name = fake_place(memory, "\6\0a/Shop", 8);
	uint64_t name = fake_place(memory, "\3\0run", 5);
	uint64_t holder = FAKE_WORDS(memory, class_name);
	uint64_t pool = FAKE_WORDS(memory, holder, 2, 0, name);
	/* Eight bytecodes, and two entries in the table of their lines. */
	uint64_t constants = FAKE_WORDS(memory, pool, 1, 7, 1, 8, 0, 0x1105);
	uint64_t constants_type = fake_text(memory, "ConstMethod");
	uint64_t pool_type = fake_text(memory, "ConstantPool");
	uint64_t block_type = fake_text(memory, "HeapBlock");
	uint64_t method = FAKE_WORDS(memory, constants);
	uint64_t heaps = add_code_cache(memory, method);

	fields[0].offset = FAKE_WORDS(memory, queue);
	fields[1].offset = FAKE_WORDS(memory, 25);
	fields[2].offset = FAKE_WORDS(memory, heaps);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		table[i][0] = fake_text(memory, fields[i].type);
		table[i][1] = fake_text(memory, fields[i].name);
		table[i][3] = i < STATIC_FIELDS;
		table[i][4] = table[i][5] = fields[i].offset;
	}
	fake_set(memory, FAKE_BASE + 16, fake_place(memory, table, sizeof(table)));
	fake_set(memory, FAKE_BASE + 24,
		 FAKE_WORDS(memory, pool_type, 0, 0, 0, 16, block_type, 0, 0, 0, 8, constants_type,
			    0, 0, 0, 40));
	fake_set(memory, FAKE_BASE + 32, method);
}

static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_add_text(seeds,
		      "1000 40 JS:*handle /srv/app.js:12:3\n"
		      "1020 8 LazyCompile:~ file:///srv/a.mjs:1\n"
		      "0x3000 0x2100 void Shop.run(int, java.lang.String)\n"
		      "6000 10 Ljava/lang/Thread;::run\r\n"
		      "7000 10 py::Shop.take:/srv/shop.py\n"
		      "8000 10 instance void [Shop] Shop.Cart::Add(int32)[OptimizedTier1]\n");
	add_jvm_seed(vec_add(seeds));
}

static const struct fuzz_target jit = { "jit", run, add_seeds };
REGISTER(fuzz_targets, jit);
