/*
 * libdw would open any path that a skeleton names, and before 0.191 knows no .dwp. So it is given
 * an ordinary file of one unit: the split sections, and the unit's share of the program's.
 */
#include "symbols/split_unit.h"

#include <dwarf.h>
#include <sys/param.h>

#include "base/units.h"

#define MAX_UNIT_BYTES (128 * MIB)
#define MAX_SHARE_BYTES (2 * MIB)

enum {
	MAX_INDEX_COLUMNS = 16,
	MAX_INDEX_PROBES = 1024,
};

/* With the numbers of their columns in a .dwp's index. 0: all units share the section. */
static const struct {
	const char *name, *split_name;
	uint32_t column;
} split_sections[] = {
	{ ".debug_info", ".debug_info.dwo", 1 },
	{ ".debug_abbrev", ".debug_abbrev.dwo", 3 },
	{ ".debug_str_offsets", ".debug_str_offsets.dwo", 6 },
	{ ".debug_rnglists", ".debug_rnglists.dwo", 8 },
	{ ".debug_str", ".debug_str.dwo", 0 },
};

/* Where the split unit's addresses and, in DWARF 4, its ranges begin in the program's. */
static const struct {
	const char *name;
	int attribute, gnu_attribute;
} shared_sections[] = {
	{ ".debug_addr", DW_AT_addr_base, DW_AT_GNU_addr_base },
	{ ".debug_ranges", DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base },
};

#define SPLIT_COUNT ARRAY_SIZE(split_sections)
#define PART_COUNT (SPLIT_COUNT + ARRAY_SIZE(shared_sections))

/* One unit's row of .debug_cu_index: see section 7.3.5 of DWARF 5. */
struct index_row {
	uint32_t count;
	uint32_t columns[MAX_INDEX_COLUMNS], offsets[MAX_INDEX_COLUMNS], sizes[MAX_INDEX_COLUMNS];
};

static bool find_row(const struct elf_file *file, const Elf64_Shdr *index, uint64_t id,
		     struct index_row *out)
{
	struct {
		uint32_t version, columns, units, slots;
	} header;

	if (!elf_file_read(file, index->sh_offset, &header, sizeof(header)) ||
	    header.columns > MAX_INDEX_COLUMNS)
		return false;

	uint64_t ids = index->sh_offset + sizeof(header), rows = ids + 8ULL * header.slots;
	uint64_t table = rows + 4ULL * header.slots, width = 4ULL * header.columns;

	out->count = header.columns;
	for (uint64_t probe = 0; probe < MIN(header.slots, MAX_INDEX_PROBES); probe++) {
		uint64_t slot = (id + probe * (id >> 32 | 1)) & (header.slots - 1), found;
		uint32_t row;

		if (!elf_file_read(file, ids + 8 * slot, &found, sizeof(found)) ||
		    !elf_file_read(file, rows + 4 * slot, &row, sizeof(row)) || !row)
			return false;
		if (found == id)
			return elf_file_read(file, table, out->columns, width) &&
			       elf_file_read(file, table + row * width, out->offsets, width) &&
			       elf_file_read(file, table + ((uint64_t)header.units + row) * width,
					     out->sizes, width);
	}
	return false;
}

static bool narrow_to_row(Elf64_Shdr *section, const struct index_row *row, uint32_t column)
{
	for (size_t i = 0; i < row->count; i++) {
		if (row->columns[i] != column)
			continue;
		section->sh_offset += row->offsets[i];
		section->sh_size = row->sizes[i];
		return section->sh_size;
	}
	return false;
}

static Dwarf_Attribute *either(Dwarf_Die *die, int name, int gnu_name, Dwarf_Attribute *out)
{
	return dwarf_attr(die, name, out) ?: dwarf_attr(die, gnu_name, out);
}

static void add_shares(Dwarf_Die *skeleton, const struct elf_subset *main,
		       struct subset_part *parts, Elf64_Shdr *sections)
{
	for (size_t i = 0; i < ARRAY_SIZE(shared_sections); i++) {
		Dwarf_Attribute attribute;
		Dwarf_Word base = 0;
		size_t size = 0;
		const uint8_t *bytes = elf_subset_part(main, shared_sections[i].name, &size);

		dwarf_formudata(either(skeleton, shared_sections[i].attribute,
				       shared_sections[i].gnu_attribute, &attribute),
				&base);
		parts[i].name = shared_sections[i].name;
		if (base >= size)
			continue;
		sections[i].sh_size = MIN(size - base, MAX_SHARE_BYTES);
		parts[i].section = &sections[i];
		parts[i].bytes = bytes + base;
	}
}

static bool make_subset(struct split_unit *split, const struct elf_file *file, Dwarf_Die *skeleton,
			const struct elf_subset *main)
{
	const Elf64_Shdr *index = elf_file_section(file, ".debug_cu_index");
	struct subset_part parts[PART_COUNT] = {};
	Elf64_Shdr sections[PART_COUNT] = {};
	struct index_row row;

	if (index && !find_row(file, index, split->id, &row))
		return false;
	for (size_t i = 0; i < SPLIT_COUNT; i++) {
		const Elf64_Shdr *section =
			elf_file_debug_section(file, split_sections[i].split_name);

		parts[i] = (struct subset_part){ .name = split_sections[i].name, .may_map = true };
		if (!section)
			continue;
		sections[i] = *section;
		if (!index || !split_sections[i].column ||
		    narrow_to_row(&sections[i], &row, split_sections[i].column))
			parts[i].section = &sections[i];
	}
	add_shares(skeleton, main, parts + SPLIT_COUNT, sections + SPLIT_COUNT);
	return elf_subset_init(&split->subset, file, parts, PART_COUNT, MAX_UNIT_BYTES);
}

static void close_unit(struct split_unit *split)
{
	dwarf_end(take_ptr(&split->dwarf));
	elf_subset_deinit(&split->subset);
}

/* Only the unit's id proves that a file is the one. */
static bool try_file(struct split_unit *split, int fd, Dwarf_Die *skeleton,
		     const struct elf_subset *main)
{
	_cleanup_(elf_file_destroyp) struct elf_file *file = elf_file_create(fd);
	uint8_t type;
	uint64_t id;

	if (!file || !make_subset(split, file, skeleton, main))
		return false;
	split->dwarf = dwarf_begin_elf(split->subset.elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(split->dwarf, at, &at, NULL, &type, &split->die, NULL);)
		if (type == DW_UT_split_compile &&
		    !dwarf_cu_info(at, NULL, NULL, NULL, NULL, &id, NULL, NULL) && id == split->id)
			return true;
	close_unit(split);
	return false;
}

/* As with debug files, links are followed only in the owner's own root. */
static bool try_path(struct split_unit *split, const char *path, Dwarf_Die *skeleton,
		     const struct split_origin *origin)
{
	const pid_t roots[] = { origin->owner->tid, origin->owner->parent, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		_cleanup_close_ int root = file_hold_root(roots[i]);
		enum file_links links = roots[i] && !i ? LINKS_ALL : LINKS_NONE;

		if (root >= 0 &&
		    try_file(split, file_open_in_root(root, path, links), skeleton, origin->main))
			return true;
	}
	return false;
}

static bool search(struct split_unit *split, Dwarf_Die *skeleton, const struct split_origin *origin)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
	const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));

	if (!name)
		return false;

	int folder_length = (int)(basename(origin->path) - origin->path);
	_cleanup_free_ char *package = xasprintf("%s.dwp", origin->path);
	_cleanup_free_ char *built = xasprintf("%s/%s", name[0] == '/' ? "" : folder ?: "", name);
	_cleanup_free_ char *beside =
		xasprintf("%.*s%s", folder_length, origin->path, basename(name));

	return try_path(split, package, skeleton, origin) ||
	       try_path(split, built, skeleton, origin) ||
	       try_path(split, beside, skeleton, origin);
}

bool split_unit_load(struct split_unit *split, Dwarf_Die *skeleton,
		     const struct split_origin *origin)
{
	uint8_t type;
	uint64_t id;

	if (dwarf_cu_info(skeleton->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return false;
	if (id != split->id) {
		split_unit_deinit(split);
		split->id = id;
		split->found = search(split, skeleton, origin);
	}
	return split->found;
}

void split_unit_deinit(struct split_unit *split)
{
	close_unit(split);
	*split = (struct split_unit){};
}
