#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/units.h"
#include "symbols/subset.h"

#define MAX_TABLE_BYTES (128 * MIB)

struct extent {
	uint64_t start, size;
};

struct cfi {
	struct elf_subset subset; /* whose last part is the table */
	Dwarf *dwarf;             /* owns `table` if that is .debug_frame */
	Dwarf_CFI *table;
	bool indexed;
	VEC(struct extent) extents;
};

DEFINE_CLEANUP(struct cfi *, cfi_destroy)

void cfi_destroy(struct cfi *cfi)
{
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else if (cfi->table)
		dwarf_cfi_end(cfi->table);
	elf_subset_deinit(&cfi->subset);
	vec_deinit(&cfi->extents);
	free(cfi);
}

/* Reads a pointer in one of the DW_EH_PE encodings. The cursor's first byte is at `address`. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t address)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address + cursor->offset : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return base + cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return base + (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return base + cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return base + (int32_t)cursor_u32(cursor);
	default:
		return base + cursor_u64(cursor);
	}
}

/* For a file without section headers. The table is taken to run to the end of its segment. */
static bool find_by_segments(const struct elf_file *file, Elf64_Shdr *table, Elf64_Shdr *index)
{
	vec_for_each(segment, &file->segments) {
		uint8_t bytes[12];
		struct cursor header = cursor_over(bytes, sizeof(bytes));

		if (segment->p_type != PT_GNU_EH_FRAME ||
		    !elf_file_read(file, segment->p_offset, bytes, sizeof(bytes)))
			continue;
		cursor_seek(&header, 4);

		uint64_t address = read_pointer(&header, bytes[1], segment->p_vaddr);
		const Elf64_Phdr *load = elf_file_segment_at(file, address);

		if (!load)
			return false;
		*index = (Elf64_Shdr){ .sh_addr = segment->p_vaddr,
				       .sh_offset = segment->p_offset,
				       .sh_size = segment->p_filesz };
		*table = (Elf64_Shdr){ .sh_addr = address,
				       .sh_offset = load->p_offset + (address - load->p_vaddr),
				       .sh_size = load->p_filesz - (address - load->p_vaddr) };
		return true;
	}
	return false;
}

struct cfi *cfi_from_eh_frame(const struct elf_file *file)
{
	_cleanup_(cfi_destroyp) struct cfi *cfi = xcalloc(1, sizeof(*cfi));
	const Elf64_Shdr *table = elf_file_section(file, ".eh_frame");
	const Elf64_Shdr *index = elf_file_section(file, ".eh_frame_hdr");
	Elf64_Shdr found_table, found_index;

	if (!table && !find_by_segments(file, &found_table, &found_index))
		return NULL;

	/* libdw sees the index only if it comes before the table. */
	struct subset_part parts[] = { { .name = ".eh_frame_hdr",
					 .section = table ? index : &found_index },
				       { .name = ".eh_frame", .section = table ?: &found_table } };

	if (!elf_subset_init(&cfi->subset, file, parts, ARRAY_SIZE(parts), MAX_TABLE_BYTES) ||
	    !elf_file_charge(file, cfi->subset.bytes))
		return NULL;
	cfi->table = dwarf_getcfi_elf(cfi->subset.elf);
	return cfi->table ? take_ptr(&cfi) : NULL;
}

struct cfi *cfi_from_debug_frame(const struct elf_file *file)
{
	_cleanup_(cfi_destroyp) struct cfi *cfi = xcalloc(1, sizeof(*cfi));
	struct subset_part part = { .name = ".debug_frame",
				    .section = elf_file_debug_section(file, ".debug_frame") };

	if (!elf_subset_init(&cfi->subset, file, &part, 1, MAX_TABLE_BYTES) ||
	    !elf_file_charge(file, cfi->subset.bytes))
		return NULL;
	cfi->dwarf = dwarf_begin_elf(cfi->subset.elf, DWARF_C_READ, NULL);
	cfi->table = dwarf_getcfi(cfi->dwarf);
	return cfi->table ? take_ptr(&cfi) : NULL;
}

static bool fits_offset(Dwarf_Word number)
{
	return (int64_t)number == (int32_t)number;
}

/* Nearly every recipe is of the two simple kinds, which need no interpreter. */
static bool make_recipe(const Dwarf_Op *ops, size_t count, bool is_value, struct arena *arena,
			struct recipe *recipe)
{
	if (ops[count - 1].atom == DW_OP_stack_value) {
		is_value = true;
		count--;
	}
	if (!count || count > UINT8_MAX)
		return false;
	if (count == 1 && (ops->atom == DW_OP_regx || (is_value && ops->atom == DW_OP_bregx))) {
		Dwarf_Word offset = ops->atom == DW_OP_bregx ? ops->number2 : 0;

		*recipe = (struct recipe){ .kind = RECIPE_REGISTER,
					   .base = ops->number,
					   .offset = (int32_t)offset };
		return ops->number < REG_COUNT && fits_offset(offset);
	}
	if (!is_value && ops->atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
		Dwarf_Word offset = count == 2 ? ops[1].number : 0;

		*recipe = (struct recipe){ .kind = RECIPE_AT_CFA, .offset = (int32_t)offset };
		return fits_offset(offset);
	}
	*recipe = (struct recipe){
		.kind = is_value ? RECIPE_EXPRESSION : RECIPE_AT_EXPRESSION,
		.op_count = count,
		.ops = (const Dwarf_Op *)arena_copy(arena, ops, count * sizeof(*ops)),
	};
	return true;
}

/* libdw gives "the stack pointer is the CFA" as a rule of every frame. Stepping assumes it. */
static bool is_plain_cfa(const Dwarf_Op *ops, size_t count)
{
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	       ops[1].atom == DW_OP_stack_value;
}

static bool convert(Dwarf_Frame *frame, struct arena *arena, struct rule *rule)
{
	int pc_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	struct recipe recipes[REG_COUNT];
	Dwarf_Op room[3], *ops;
	size_t count;

	if (pc_register < 0 || pc_register >= REG_COUNT)
		return false;
	rule->pc_register = pc_register;
	for (int number = 0; number < REG_COUNT; number++) {
		if (dwarf_frame_register(frame, number, room, &ops, &count))
			return false;
		if (!count && ops && number == pc_register) {
			rule->kind = RULE_ROOT; /* "undefined" */
			return true;
		}
		if (!count || (number == REG_SP && is_plain_cfa(ops, count)))
			continue;
		if (!make_recipe(ops, count, false, arena, &recipes[rule->recipe_count]))
			return false;
		recipes[rule->recipe_count++].target = number;
	}
	rule->kind = RULE_RECIPES;
	rule->recipes = (const struct recipe *)arena_copy(arena, recipes,
							  rule->recipe_count * sizeof(*recipes));
	return !dwarf_frame_cfa(frame, &ops, &count) && count &&
	       make_recipe(ops, count, true, arena, &rule->cfa);
}

bool cfi_rule(struct cfi *cfi, uint64_t address, struct arena *arena, struct rule *rule)
{
	_cleanup_free_ Dwarf_Frame *frame = NULL;
	struct rule found = {};

	if (dwarf_cfi_addrframe(cfi->table, address, &frame) || !convert(frame, arena, &found))
		return false;
	*rule = found;
	return true;
}

static uint8_t pointer_encoding(const Dwarf_CIE *cie)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			return cursor_u8(&data);
		if (*letter == 'L')
			cursor_u8(&data);
		if (*letter == 'P')
			read_pointer(&data, cursor_u8(&data), 0);
	}
	return DW_EH_PE_absptr;
}

DEFINE_ORDER(compare_extents, struct extent, start)

/* libdw tells the bounds of a row but not of its entry, so the entries are listed here. */
static void index_entries(struct cfi *cfi)
{
	Elf *elf = cfi->subset.elf;
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	Elf_Scn *section = elf_getscn(elf, header->e_shstrndx - 1);
	Elf_Data *data = elf_getdata(section, NULL);
	struct map encodings = {};
	Dwarf_CFI_Entry entry;

	cfi->indexed = true;
	for (Dwarf_Off offset = 0, next = 0;
	     data && !dwarf_next_cfi(header->e_ident, data, !cfi->dwarf, offset, &next, &entry);
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			map_insert(&encodings, offset)->value = pointer_encoding(&entry.cie);
			continue;
		}

		uint8_t encoding = map_value(&encodings, entry.fde.CIE_pointer);
		struct cursor body = cursor_over(entry.fde.start, entry.fde.end - entry.fde.start);
		uint64_t address = elf64_getshdr(section)->sh_addr +
				   (entry.fde.start - (uint8_t *)data->d_buf);
		uint64_t start = read_pointer(&body, encoding, address);
		uint64_t size = read_pointer(&body, encoding & 0x0f, 0);

		if (size && !body.failed)
			vec_push(&cfi->extents, (struct extent){ start, size });
	}
	map_deinit(&encodings);
	vec_sort(&cfi->extents, compare_extents);
}

static int compare_address_to_extent(const void *key, const void *element)
{
	const struct extent *extent = element;
	uint64_t address = *(const uint64_t *)key;

	return address < extent->start ? -1 : address - extent->start >= extent->size;
}

bool cfi_entry_start(struct cfi *cfi, uint64_t address, uint64_t *start)
{
	if (!cfi->indexed)
		index_entries(cfi);
	if (!cfi->extents.count)
		return false;

	const struct extent *extent = bsearch(&address, cfi->extents.items, cfi->extents.count,
					      sizeof(*extent), compare_address_to_extent);

	if (extent)
		*start = extent->start;
	return extent;
}
