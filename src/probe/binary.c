#include "probe/binary.h"

#include "base/cursor.h"
#include "base/units.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "unwind/idioms.h"

#define MAX_REGION_BYTES (4 * MIB)
#define NT_STAPSDT 3

static void add_symbol(void *context, const Elf64_Sym *symbol, const char *text)
{
	struct binary *binary = context;
	_cleanup_free_ char *name = demangle_symbol(text);
	struct function function = { .symbol = text,
				     .name = name,
				     .address = symbol->st_value,
				     .size = symbol->st_size,
				     .chooser = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC };

	if (binary->filter.wants && !binary->filter.wants(binary->filter.context, &function)) {
		vec_push(&binary->others, { function.address, function.address + function.size });
		return;
	}
	function.symbol = arena_strdup(&binary->arena, text);
	function.name = strcmp(name, text) ? arena_strdup(&binary->arena, name) : function.symbol;
	vec_push(&binary->functions, function);
}

/* Returns whether the file has such a table. */
static bool add_table(struct binary *binary, const struct elf_file *file, uint32_t type)
{
	struct symtab symtab;

	symtab_init(&symtab, file, type);
	symtab_visit_functions(&symtab, add_symbol, binary);
	return symtab.table;
}

static int compare_regions(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->size, b->size) ?: strcmp(a->symbol, b->symbol);
}

static void read_functions(struct binary *binary)
{
	size_t kept = 0;

	add_table(binary, binary->file, SHT_DYNSYM);
	if (!add_table(binary, binary->file, SHT_SYMTAB)) {
		_cleanup_(elf_file_destroyp) struct elf_file *embedded =
			debug_file_embedded(binary->file);

		add_table(binary, embedded, SHT_SYMTAB);
		add_table(binary, object_debug_file(binary->object), SHT_SYMTAB);
	}
	registry_for_each(runtime, runtimes)
		if ((*runtime)->amend_functions)
			(*runtime)->amend_functions(binary->file, &binary->functions,
						    &binary->arena, &binary->tasks);
	vec_sort(&binary->others, compare_regions);
	vec_sort(&binary->functions, compare_functions);
	vec_for_each(function, &binary->functions)
		if (!kept || compare_functions(function, &binary->functions.items[kept - 1]))
			binary->functions.items[kept++] = *function;
	binary->functions.count = kept;
}

static void add_usdt(struct binary *binary, struct cursor *note)
{
	const Elf64_Shdr *base = elf_file_section(binary->file, ".stapsdt.base");
	uint64_t address = cursor_u64(note), noted_base = cursor_u64(note);
	uint64_t semaphore = cursor_u64(note);
	const char *provider = cursor_string(note), *name = cursor_string(note);
	/* A tool that moves the code after linking moves this section with it, but no note. */
	uint64_t moved = base && noted_base ? base->sh_addr - noted_base : 0;

	if (provider && name)
		vec_push(&binary->usdts, { .provider = arena_strdup(&binary->arena, provider),
					   .name = arena_strdup(&binary->arena, name),
					   .address = address + moved,
					   .semaphore = semaphore ? semaphore + moved : 0 });
}

static void read_usdts(struct binary *binary)
{
	const Elf64_Shdr *section = elf_file_section(binary->file, ".note.stapsdt");
	_cleanup_free_ void *bytes = elf_file_load(binary->file, section, 16 * MIB);
	struct cursor notes = cursor_over(bytes, bytes ? section->sh_size : 0);

	for (Elf64_Nhdr header; cursor_read(&notes, &header, sizeof(header));) {
		cursor_take(&notes, (header.n_namesz + 3ULL) & ~3ULL);

		struct cursor note = cursor_over(
			cursor_take(&notes, (header.n_descsz + 3ULL) & ~3ULL), header.n_descsz);

		if (header.n_type == NT_STAPSDT)
			add_usdt(binary, &note);
	}
}

void binary_init_filtered(struct binary *binary, struct object *object,
			  struct function_filter filter)
{
	*binary = (struct binary){ .object = object, .file = object->file, .filter = filter };
	read_functions(binary);
	read_usdts(binary);
	/* Last, so that it and the room for sorting are not held at once. */
	binary->cfi = cfi_from_eh_frame(object->file);
}

void binary_init(struct binary *binary, struct object *object)
{
	binary_init_filtered(binary, object, (struct function_filter){});
}

void binary_deinit(struct binary *binary)
{
	if (binary->cfi)
		cfi_destroy(binary->cfi);
	vec_deinit(&binary->functions);
	vec_deinit(&binary->others);
	vec_deinit(&binary->usdts);
	arena_deinit(&binary->arena);
}

static bool unwind_region_at(const struct binary *binary, uint64_t address, struct region *out)
{
	uint64_t start;

	if (!binary->cfi || !cfi_entry_start(binary->cfi, address, &out->start))
		return false;
	for (uint64_t step = MAX_REGION_BYTES; step; step /= 2)
		if (cfi_entry_start(binary->cfi, address + step, &start) && start == out->start)
			address += step;
	out->end = address + 1;
	return true;
}

static bool other_region_at(const struct binary *binary, uint64_t address, struct region *out)
{
	size_t after = 0;

	for (size_t end = binary->others.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (binary->others.items[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}
	if (!after || address >= binary->others.items[after - 1].end)
		return false;
	*out = binary->others.items[after - 1];
	return true;
}

bool binary_region_at(const struct binary *binary, uint64_t address, struct region *out)
{
	const struct function *functions = binary->functions.items;
	size_t after = vec_upper_bound(&binary->functions, address, address);

	if (!after || address - functions[after - 1].address >= functions[after - 1].size)
		return other_region_at(binary, address, out) ||
		       unwind_region_at(binary, address, out);
	out->start = functions[after - 1].address;
	out->end = out->start + functions[after - 1].size;
	return true;
}

bool binary_decode(const struct binary *binary, struct region region, instruction_list *out)
{
	const Elf64_Phdr *segment = elf_file_segment_at(binary->file, region.start);
	uint64_t size = region.end - region.start;

	if (!size || size > MAX_REGION_BYTES || !segment || !(segment->p_flags & PF_X))
		return false;

	_cleanup_free_ uint8_t *code = xmalloc(size);

	return elf_file_read_at(binary->file, region.start, code, size) &&
	       decode_native(code, size, region.start, out) == size;
}

/* False unless the unwind table gives the frame's top as a register and an offset. */
static bool frame_top_at(const struct binary *binary, uint64_t address, struct recipe *top)
{
	_cleanup_(arena_deinit) struct arena arena = {};
	struct rule rule = {};

	if (!binary->cfi || !cfi_rule(binary->cfi, address, &arena, &rule))
		return false;
	*top = rule.cfa;
	return rule.kind == RULE_RECIPES && top->kind == RECIPE_REGISTER;
}

bool binary_has_frame_at(const struct binary *binary, uint64_t address)
{
	const struct recipe frameless = rule_for_frameless().cfa;
	struct recipe top;

	return frame_top_at(binary, address, &top) &&
	       (top.base != frameless.base || top.offset != frameless.offset);
}

bool binary_may_touch_return_address(const struct binary *binary,
				     const struct instruction *instruction)
{
	struct stack_slot slot = instruction->slot;
	struct recipe top;

	return slot.base &&
	       (!frame_top_at(binary, instruction->address, &top) ||
		(slot.base == top.base &&
		 (int64_t)slot.offset + rule_for_frameless().cfa.offset == top.offset));
}

bool binary_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const Elf64_Phdr *segment = elf_file_segment_at(binary->file, address);

	if (!segment || address - segment->p_vaddr >= segment->p_filesz)
		return false;
	*offset = address - segment->p_vaddr + segment->p_offset;
	return true;
}
