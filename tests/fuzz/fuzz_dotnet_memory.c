/* The memory of a .NET process: an image, then a compiled method and the runtime's descriptor. */
#include "fake_process.h"
#include "runtime/dotnet/compiled.h"
#include "runtime/dotnet/frame_size.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/ready_to_run.h"

/* Offsets in the input. */
enum {
	PE_HEADER = 64,
	DESCRIPTOR = 8,
	SECTIONS = PE_HEADER + 24 + 240,
	CODE = 2048,
	PAGE_BYTES = 4096,
};

static bool name_method(const struct pe_image *image, uint32_t row)
{
	struct metadata metadata;

	if (!metadata_init(&metadata, FAKE_PID, image->metadata))
		return false;

	_cleanup_free_ char *name = metadata_method_name(&metadata, row);
	_cleanup_free_ char *module = metadata_module_name(&metadata);

	return name && module && !strcmp(name, "Shop.Shop+Cart::Add");
}

static bool name_precompiled(void)
{
	_cleanup_(ready_to_run_deinit) struct ready_to_run code = {};
	struct pe_image image;
	uint32_t row, unwind_info;

	if (!pe_image_init(&image, FAKE_PID, pe_base_of_code(FAKE_PID, FAKE_BASE)))
		return false;
	ready_to_run_init(&code, &image);
	if (!ready_to_run_find(&code, CODE + 8, &row, &unwind_info))
		return false;
	clr_frame_bytes(FAKE_PID, image.base + unwind_info);
	return name_method(&image, row);
}

static bool name_compiled(void)
{
	struct clr_layout layout;
	struct clr_method method;
	struct pe_image image;

	return clr_layout_read(&(struct module){}, FAKE_PID, &layout) &&
	       clr_find_method(&layout, FAKE_PID, FAKE_BASE + CODE + 8, &method) &&
	       pe_image_init(&image, FAKE_PID, method.image) && name_method(&image, method.row);
}

static bool run(const uint8_t *data, size_t size)
{
	static const struct fake_symbol symbols[] = {
		{ "DotNetRuntimeContractDescriptor", DESCRIPTOR }, {}
	};

	fake_process_begin(data, size, symbols);

	bool precompiled = name_precompiled(), compiled = name_compiled();

	fake_process_end();
	return precompiled && compiled;
}

#define PAIR(low, high) ((uint32_t)(low) | (uint64_t)(high) << 32)

/* A module, a type nested in another, and its one method. */
static uint64_t add_metadata(fuzz_bytes *memory)
{
	static const char strings[] = "\0Shop\0Cart\0Add";
	static const struct {
		uint64_t header[3];
		uint32_t row_counts[4];
		uint16_t module[5], types[2][7], method[7], nested[2];
	} tables = {
		{ 0, 1 << 0 | 1 << 2 | 1 << 6 | 1ULL << 0x29 },       { 1, 2, 1, 1 }, { 0, 1 },
		{ { 0, 0, 1, 1, 0, 1, 1 }, { 0, 0, 6, 0, 0, 1, 1 } }, { [4] = 11 },   { 2, 1 }
	};
	uint64_t root = FAKE_WORDS(memory, 0x424a5342, 0, PAIR(2 << 16, 72), PAIR(0, 0x7e23), 56,
				   0x73676e6972745323, 0);

	fake_place(memory, strings, sizeof(strings));
	fake_place(memory, &tables, sizeof(tables));
	return root;
}

static void add_compiled_method(fuzz_bytes *memory, uint64_t unwind_info)
{
	static const char descriptor[] =
		"{\"contracts\":{\"RuntimeTypeSystem\":1},\"globals\":{"
		"\"MethodDescTokenRemainderBitCount\":[\"0xc\"],\"MethodDescAlignment\":[\"0x8\"]},"
		"\"types\":{\"RealCodeHeader\":{\"MethodDesc\":0,\"NumUnwindInfos\":8,"
		"\"UnwindInfos\":12},\"RuntimeFunction\":{\"!\":12,\"BeginAddress\":0,"
		"\"EndAddress\":4,\"UnwindData\":8},\"MethodDesc\":{\"ChunkIndex\":2,\"Flags\":6,"
		"\"Flags3AndTokenRemainder\":0},\"MethodDescChunk\":{\"!\":16,\"MethodTable\":0,"
		"\"FlagsAndTokenRange\":8},\"MethodTable\":{\"Module\":0},\"Module\":{\"Base\":0}}"
		"}";
	uint64_t type = FAKE_WORDS(memory, FAKE_WORDS(memory, FAKE_BASE));
	uint64_t chunk = FAKE_WORDS(memory, type, 0, 1);
	uint64_t header =
		FAKE_WORDS(memory, chunk + 16, PAIR(1, CODE), PAIR(CODE + 16, unwind_info));

	fake_set(memory, FAKE_BASE + DESCRIPTOR + 8, PAIR(0, sizeof(descriptor) - 1));
	fake_set(memory, FAKE_BASE + DESCRIPTOR + 16, fake_text(memory, descriptor));
	while (memory->count < PAGE_BYTES)
		vec_push(memory, 0);
	fake_set(memory, FAKE_BASE + CODE - 8, header);
}

/* The low half of an address is its offset, which in this image is also its relative address. */
static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_bytes *memory = vec_add(seeds);

	FAKE_WORDS(memory, 0x5a4d, [7] = PAIR(0, PE_HEADER), PAIR(0x4550, 1 << 16), 0, PAIR(0, 240),
		   0x20b, [SECTIONS / 8 + 1] = PAIR(PAGE_BYTES - 8, 8), PAIR(0, 8), 0,
		   PAIR(0, 0x20000000));

	uint64_t unwind_info = FAKE_WORDS(memory, PAIR(0x20001, 0x30004200));
	uint64_t functions = FAKE_WORDS(memory, PAIR(CODE, CODE + 16), (uint32_t)unwind_info);
	uint64_t entries = FAKE_WORDS(memory, 0x0108);
	uint64_t native = FAKE_WORDS(memory, 0x525452, PAIR(0, 2), PAIR(102, functions),
				     PAIR(12, 103), PAIR(entries, 8));
	uint64_t metadata = add_metadata(memory);

	fake_set(memory, FAKE_BASE + PE_HEADER + 24 + 224,
		 (uint32_t)FAKE_WORDS(memory, 72, (uint32_t)metadata, [8] = (uint32_t)native));
	add_compiled_method(memory, unwind_info);
}

static const struct fuzz_target dotnet_memory = { "dotnet_memory", run, add_seeds };
REGISTER(fuzz_targets, dotnet_memory);
