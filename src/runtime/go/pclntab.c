#include "runtime/go/pclntab.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/units.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define NO_OFFSET UINT32_MAX

enum {
	MAX_FUNCTIONS = 1 << 22,
	MAX_VALUE_STEPS = 1 << 17,
	MAX_SCANNED_BYTES = 256 * MIB,
	INLINE_INDEX_TABLE = 2,
	INLINE_TREE_DATA = 3,
};

/* runtime.pcHeader */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_unit, pointer_size;
	uint64_t function_count, file_count, unused;
	uint64_t names, units, files, values, functions;
};

/* Words of runtime.moduledata, in runtime/symtab.go. */
enum module_word {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_WORDS = 44,
};

/* Where its types, etypes and gofunc are. */
struct module_form {
	uint8_t types, types_end, function_data;
};

static const struct module_form form_1_18 = { 35, 36, 38 };
/* covctrs and ecovctrs come before them. */
static const struct module_form form_1_20 = { 37, 38, 40 };
/* typedesclen follows types, and itaboffset and itabsize follow etypes. */
static const struct module_form form_1_27 = { 37, 39, 43 };

/* Offsets in runtime._func. It ends in its funcID, its flags, a blank, and the count of its data.
 */
enum record_field {
	FUNC_NAME = 4,
	FUNC_FRAME_SIZES = 16,
	FUNC_FILES = 20,
	FUNC_LINES = 24,
	FUNC_TABLE_COUNT = 28,
	FUNC_UNIT = 32,
	FUNC_SIZE_1_18 = 40,
	FUNC_SIZE_1_20 = 44,
};

bool go_file_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") ||
	       elf_file_section(file, ".note.go.buildid");
}

void go_file_version(const struct elf_file *file, char version[GO_VERSION_SIZE])
{
	const Elf64_Shdr *section = elf_file_section(file, ".go.buildinfo");
	/* A header, the length of the version in one byte, and the version. */
	char info[96] = {};
	const char *found = NULL;

	if (section && elf_file_read(file, section->sh_offset, info, sizeof(info) - 1))
		found = strstr(info + 33, "go1.");
	if (found && isdigit((uint8_t)found[4]))
		snprintf(version, GO_VERSION_SIZE, "go1.%lu", strtoul(found + 4, NULL, 10) % 1000);
	else
		snprintf(version, GO_VERSION_SIZE, "go");
}

static uint64_t entry_address(const struct go_table *table, size_t index)
{
	return table->text + go_image_u32(table->image, table->functions + 8 * index);
}

/* Go 1.27 kept the magic number. Where etypes was, it has a length that lies within the types. */
static const struct module_form *form_of(const struct go_table *table, const uint64_t *words)
{
	uint64_t types = words[form_1_27.types], end = words[form_1_27.types_end];

	if (table->before_1_20)
		return &form_1_18;
	return types < end && words[form_1_20.types_end] <= end - types ? &form_1_27 : &form_1_20;
}

static bool take_module(struct go_table *table, uint64_t module)
{
	uint64_t words[MODULE_WORDS];
	struct header header;

	go_image_read(table->image, module, words, sizeof(words));

	uint64_t base = words[MODULE_HEADER];

	go_image_read(table->image, base, &header, sizeof(header));
	if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    header.pointer_size != 8 || words[MODULE_NAMES] != base + header.names ||
	    (header.instruction_unit != 1 && header.instruction_unit != 4) ||
	    !header.function_count || header.function_count > MAX_FUNCTIONS)
		return false;
	*table = (struct go_table){
		.image = table->image,
		.function_count = header.function_count,
		.instruction_unit = header.instruction_unit,
		.before_1_20 = header.magic == MAGIC_1_18,
		.text = words[MODULE_TEXT],
		.names = base + header.names,
		.units = base + header.units,
		.files = base + header.files,
		.values = base + header.values,
		.functions = base + header.functions,
	};

	const struct module_form *form = form_of(table, words);
	const struct elf_file *file = go_image_file(table->image);

	if (words[form->types] < words[form->types_end] &&
	    elf_file_segment_at(file, words[form->types]) &&
	    elf_file_segment_at(file, words[form->function_data])) {
		table->types = words[form->types];
		table->function_data = words[form->function_data];
	}
	/* This fails too where the linker has split the code, and offsets are no longer plain. */
	return entry_address(table, table->function_count) == words[MODULE_MAX_PC];
}

/* The table may have no section of its own, but runtime.firstmoduledata points to it. */
static bool find_module(struct go_table *table)
{
	const struct elf_file *file = go_image_file(table->image);
	const Elf64_Shdr *section =
		elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
	uint64_t size = section ? MIN(section->sh_size, MAX_SCANNED_BYTES) : 0;

	for (uint64_t offset = 0; offset < size; offset += 8) {
		uint64_t words[2];

		go_image_read(table->image, section->sh_addr + offset, words, sizeof(words));

		uint64_t gap = words[MODULE_NAMES] - words[MODULE_HEADER];

		if (gap >= sizeof(struct header) && gap <= 2 * sizeof(struct header) &&
		    take_module(table, section->sh_addr + offset))
			return true;
	}
	return false;
}

struct go_table *go_table_create(const struct elf_file *file)
{
	if (!go_file_is_go(file))
		return NULL;

	_cleanup_(go_table_destroyp) struct go_table *table = xcalloc(1, sizeof(*table));

	table->image = go_image_create(file);
	if (find_module(table) || (go_image_relocate(table->image) && find_module(table)))
		return take_ptr(&table);
	return NULL;
}

void go_table_destroy(struct go_table *table)
{
	go_image_destroy(table->image);
	free(table);
}

static uint32_t field(const struct go_table *table, const struct go_function *function,
		      size_t offset)
{
	return go_image_u32(table->image, function->record + offset);
}

static size_t record_size(const struct go_table *table)
{
	return table->before_1_20 ? FUNC_SIZE_1_18 : FUNC_SIZE_1_20;
}

/*
 * A table of values is a run of changes, each with the length of code that it holds for. Returns
 * the value at `offset` in the function, or -1; then *covered is the length of the whole run.
 */
static int32_t value_at(const struct go_table *table, uint32_t run, uint64_t offset,
			uint64_t *covered)
{
	uint64_t at = table->values + run;
	uint32_t value = -1;

	*covered = 0;
	for (size_t step = 0; run && step < MAX_VALUE_STEPS; step++) {
		uint32_t change = go_image_varint(table->image, &at);

		if (!change && step)
			break;
		value += -(change & 1) ^ change >> 1;
		*covered += (uint64_t)go_image_varint(table->image, &at) * table->instruction_unit;
		if (offset < *covered)
			return (int32_t)value;
	}
	return -1;
}

static int32_t function_value(const struct go_table *table, const struct go_function *function,
			      size_t run_field, uint64_t address)
{
	uint64_t covered;

	return value_at(table, field(table, function, run_field), address - function->address,
			&covered);
}

static uint64_t record_address(const struct go_table *table, size_t index)
{
	return table->functions + go_image_u32(table->image, table->functions + 8 * index + 4);
}

struct go_function go_table_function(const struct go_table *table, size_t index)
{
	struct go_function function = { .address = entry_address(table, index),
					.record = record_address(table, index) };
	uint64_t room = entry_address(table, index + 1) - function.address;

	function.flags = go_image_u8(table->image, function.record + record_size(table) - 3);
	value_at(table, field(table, &function, FUNC_FRAME_SIZES), UINT64_MAX, &function.size);
	function.size = MIN(function.size, room);
	return function;
}

bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *out)
{
	size_t low = 0, high = table->function_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (entry_address(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	*out = go_table_function(table, low);
	return address - out->address < out->size;
}

static void read_name(const struct go_table *table, uint32_t offset, char name[GO_NAME_SIZE])
{
	static const char elided[] = "[...]";

	go_image_text(table->image, table->names + offset, name, GO_NAME_SIZE - sizeof(elided));

	char *open = strchr(name, '['), *close = strrchr(name, ']');

	if (!open || (close && close < open))
		return;

	const char *rest = close ? close + 1 : "";

	memmove(open + strlen(elided), rest, strlen(rest) + 1);
	memcpy(open, elided, sizeof(elided) - 1);
}

void go_function_name(const struct go_table *table, const struct go_function *function,
		      char name[GO_NAME_SIZE])
{
	read_name(table, field(table, function, FUNC_NAME), name);
}

bool go_table_find(const struct go_table *table, const char *name, struct go_function *out)
{
	bool found = false;

	for (size_t i = 0; i < table->function_count; i++) {
		struct go_position position;

		go_function_name(table, &(struct go_function){ .record = record_address(table, i) },
				 position.function);
		if (strcmp(position.function, name) != 0)
			continue;
		*out = go_table_function(table, i);
		found = true;
		go_function_position(table, out, out->address, &position);
		if (strcmp(position.file, "<autogenerated>") != 0)
			break;
	}
	return found;
}

int32_t go_function_frame_size(const struct go_table *table, const struct go_function *function,
			       uint64_t address)
{
	return function_value(table, function, FUNC_FRAME_SIZES, address);
}

/* The address of the runtime.inlinedCall that `address` is part of, or 0. */
static uint64_t inlined_call(const struct go_table *table, const struct go_function *function,
			     uint64_t address)
{
	size_t tables = record_size(table), count = field(table, function, FUNC_TABLE_COUNT);

	if (!table->function_data || count <= INLINE_INDEX_TABLE ||
	    go_image_u8(table->image, function->record + tables - 1) <= INLINE_TREE_DATA)
		return 0;

	uint32_t tree = field(table, function, tables + 4 * (count + INLINE_TREE_DATA));
	int32_t index = function_value(table, function, tables + sizeof(tree) * INLINE_INDEX_TABLE,
				       address);

	if (tree == NO_OFFSET || index < 0)
		return 0;
	return table->function_data + tree + (uint64_t)index * (table->before_1_20 ? 20 : 16);
}

void go_function_position(const struct go_table *table, const struct go_function *function,
			  uint64_t address, struct go_position *out)
{
	struct go_image *image = table->image;
	int32_t file = function_value(table, function, FUNC_FILES, address);
	int32_t line = function_value(table, function, FUNC_LINES, address);
	uint64_t slot = table->units + 4 * ((uint64_t)field(table, function, FUNC_UNIT) + file);
	uint32_t path = file < 0 ? NO_OFFSET : go_image_u32(image, slot);
	uint64_t call = inlined_call(table, function, address);
	/* The callee's name, and then the offset of the call. */
	uint64_t callee = call + (table->before_1_20 ? 12 : 4);

	out->line = MAX(line, 0);
	out->file[0] = '\0';
	if (path != NO_OFFSET)
		go_image_text(image, table->files + path, out->file, sizeof(out->file));
	if (call && go_image_u32(image, callee + 4) < function->size) {
		read_name(table, go_image_u32(image, callee), out->function);
		out->role = go_image_u8(image, call + (table->before_1_20 ? 2 : 0));
		out->caller = function->address + go_image_u32(image, callee + 4);
	} else {
		go_function_name(table, function, out->function);
		out->role = go_image_u8(image, function->record + record_size(table) - 4);
		out->caller = 0;
	}
}
