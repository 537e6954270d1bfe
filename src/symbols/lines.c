#include "symbols/lines.h"

#include <dwarf.h>

#include "base/units.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"

#define MAX_DWARF_BYTES (1024 * MIB)
#define MAX_NESTING 128
/* libdw keeps some 64 bytes a row, of each unit that it was asked about. */
#define MAX_KEPT_ROWS 250000
/* Touching one byte of a mapped file can bring in a huge page. */
#define UNITS_PER_TRIM 4

static void open_dwarf(struct dwarf_file *out, const struct elf_file *file)
{
	/* Locations and macros, which are much of the bulk, are not needed. */
	struct subset_part parts[] = {
		{ .name = ".debug_info" },     { .name = ".debug_abbrev" },
		{ .name = ".debug_line" },     { .name = ".debug_line_str" },
		{ .name = ".debug_str" },      { .name = ".debug_str_offsets" },
		{ .name = ".debug_addr" },     { .name = ".debug_ranges" },
		{ .name = ".debug_rnglists" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i].section = elf_file_debug_section(file, parts[i].name);
		parts[i].may_map = true;
	}
	if (elf_subset_init(&out->subset, file, parts, ARRAY_SIZE(parts), MAX_DWARF_BYTES))
		out->dwarf = dwarf_begin_elf(out->subset.elf, DWARF_C_READ, NULL);
}

static void close_dwarf(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_subset_deinit(&file->subset);
}

void line_table_deinit(struct line_table *table)
{
	split_unit_deinit(&table->split);
	free(table->path);
	map_deinit(&table->read_units);
	close_dwarf(&table->main);
	close_dwarf(&table->shared);
	vec_deinit(&table->ranges);
	arena_deinit(&table->text);
	*table = (struct line_table){};
}

DEFINE_ORDER(compare_ranges, struct unit_range, start)

/* From the units themselves, since clang writes no .debug_aranges. */
static void index_units(struct line_table *table)
{
	Dwarf_Die unit;
	size_t count = 0;

	if (table->shared.dwarf)
		dwarf_setalt(table->main.dwarf, table->shared.dwarf);
	table->ranges.count = 0;
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(table->main.dwarf, at, &at, NULL, NULL, &unit, NULL);) {
		Dwarf_Addr base, start, end;

		if (++count % UNITS_PER_TRIM == 0)
			elf_subset_trim(&table->main.subset);
		for (ptrdiff_t next = 0;
		     unit.addr && (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
			if (start && start < end) /* The linker moves discarded code to 0. */
				vec_push(&table->ranges,
					 (struct unit_range){ start, end, dwarf_dieoffset(&unit) });
	}
	vec_sort(&table->ranges, compare_ranges);
}

/* libdw frees nothing until it is closed. */
static void forget_read_units(struct line_table *table)
{
	dwarf_end(table->main.dwarf);
	table->main.dwarf = dwarf_begin_elf(table->main.subset.elf, DWARF_C_READ, NULL);
	map_deinit(&table->read_units);
	table->read_units = (struct map){};
	table->read_rows = 0;
	index_units(table);
}

static void count_rows(struct line_table *table, Dwarf_Die *unit)
{
	Dwarf_Lines *rows;
	size_t count;

	if (!map_insert(&table->read_units, dwarf_dieoffset(unit))->value++ &&
	    !dwarf_getsrclines(unit, &rows, &count))
		table->read_rows += count;
}

void line_table_load(struct line_table *table, const struct elf_file *file, const char *path,
		     const struct file_owner *owner)
{
	line_table_deinit(table);
	if (file)
		open_dwarf(&table->main, file);
	if (!table->main.dwarf)
		return;

	_cleanup_(elf_file_destroyp) struct elf_file *shared = debug_file_shared(file, owner);

	if (shared)
		open_dwarf(&table->shared, shared);
	table->path = xstrdup(path);
	table->owner = *owner;
	index_units(table);
}

static int compare_address_to_range(const void *key, const void *element)
{
	const struct unit_range *range = element;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range->end;
}

/* The inlined calls that hold an address, outermost first. */
struct call_path {
	uint64_t address;
	Dwarf_Addr split_base; /* of a split unit's ranges, which only its skeleton knows */
	Dwarf_Die calls[MAX_NESTING];
	size_t count;
};

static bool holds_address(Dwarf_Die *die, const struct call_path *path)
{
	bool has_list = path->split_base && dwarf_hasattr(die, DW_AT_ranges);
	Dwarf_Addr base = 0, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		uint64_t address = path->address - (has_list && !base ? path->split_base : 0);

		if (address >= start && address < end)
			return true;
	}
	return false;
}

/* Returns whether a child of `parent` holds the address. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool descend(Dwarf_Die *parent, int nesting, struct call_path *path)
{
	Dwarf_Die die;

	if (nesting == MAX_NESTING || dwarf_child(parent, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_namespace || tag == DW_TAG_module) {
			if (descend(&die, nesting + 1, path))
				return true;
		} else if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
			    tag == DW_TAG_lexical_block) &&
			   holds_address(&die, path)) {
			if (tag == DW_TAG_inlined_subroutine)
				path->calls[path->count++] = die;
			descend(&die, nesting + 1, path);
			return true;
		}
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

static const char *inlined_name(struct line_table *table, Dwarf_Die *call)
{
	static const int attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		Dwarf_Attribute attribute;
		const char *symbol =
			dwarf_formstring(dwarf_attr_integrate(call, attributes[i], &attribute));

		if (symbol) {
			_cleanup_free_ char *name = demangle_symbol(symbol);

			return arena_strdup(&table->text, name);
		}
	}
	return "[inlined]";
}

static Dwarf_Word number_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static struct source_line place_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;
	const char *file = NULL;

	if (!dwarf_getsrcfiles(unit, &files, NULL))
		file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	return (struct source_line){ .file = file ?: "", .line = number_of(call, DW_AT_call_line) };
}

static void find_calls(struct line_table *table, Dwarf_Die *unit, struct call_path *path)
{
	const struct split_origin origin = { &table->main.subset, table->path, &table->owner };

	if (split_unit_load(&table->split, unit, &origin)) {
		dwarf_lowpc(unit, &path->split_base);
		unit = &table->split.die;
	}
	descend(unit, 0, path);
}

static void free_memory(struct line_table *table)
{
	elf_subset_trim(&table->main.subset);
	elf_subset_trim(&table->shared.subset);
	elf_subset_trim(&table->split.subset);
	if (table->read_rows > MAX_KEPT_ROWS && table->read_units.count > 1)
		forget_read_units(table);
}

static const struct unit_range *range_at(const struct line_table *table, uint64_t address)
{
	if (!table->ranges.count)
		return NULL;
	return bsearch(&address, table->ranges.items, table->ranges.count,
		       sizeof(struct unit_range), compare_address_to_range);
}

static bool find_unit(struct line_table *table, uint64_t address, Dwarf_Die *unit)
{
	const struct unit_range *range = range_at(table, address);

	if (!range)
		return false;

	Dwarf_Off offset = range->unit;

	if (offset != table->last_unit)
		free_memory(table);
	table->last_unit = offset;
	if (!dwarf_offdie(table->main.dwarf, offset, unit))
		return false;
	count_rows(table, unit);
	return true;
}

size_t line_table_find(struct line_table *table, uint64_t address, const char *function,
		       struct source_line *lines, size_t max_lines)
{
	Dwarf_Die unit;

	if (!find_unit(table, address, &unit))
		return 0;

	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
	struct source_line place = { .file = dwarf_linesrc(row, NULL, NULL) };
	struct call_path path = { .address = address };
	size_t count = 0;
	int number;

	if (!place.file || dwarf_lineno(row, &number))
		return 0;
	place.line = number;
	arena_deinit(&table->text);
	table->text = (struct arena){};
	find_calls(table, &unit, &path);
	/* Without room for all, the innermost are left out, so that the frame's own line is last.
	 */
	while (path.count) {
		Dwarf_Die *call = &path.calls[--path.count];

		place.function = inlined_name(table, call);
		if (path.count + 1 < max_lines)
			lines[count++] = place;
		place = place_of_call(&unit, call);
	}
	place.function = function;
	lines[count++] = place;
	return count;
}
