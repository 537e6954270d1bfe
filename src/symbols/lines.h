/* Source files, lines and inlined calls, from the DWARF of one file at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "symbols/split_unit.h"

struct source_line {
	const char *function, *file;
	uint32_t line;
};

struct dwarf_file {
	struct elf_subset subset;
	Dwarf *dwarf;
};

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

/* Zero-initialise it. */
struct line_table {
	struct dwarf_file main, shared;
	struct split_unit split;
	char *path;
	struct file_owner owner;
	struct map read_units; /* whose lines libdw now holds */
	size_t read_rows;
	Dwarf_Off last_unit;
	VEC(struct unit_range) ranges;
	struct arena text; /* of the last answer */
};

/* Replaces what the table held. `file` has the DWARF, and may be NULL. `path` is where the owner
 * sees the program. */
void line_table_load(struct line_table *table, const struct elf_file *file, const char *path,
		     const struct file_owner *owner);
/*
 * Inlined functions innermost first, then `function`, which holds the address. The text is valid
 * until the next call.
 */
size_t line_table_find(struct line_table *table, uint64_t address, const char *function,
		       struct source_line *lines, size_t max_lines);
/* Leaves it empty and ready for use. */
void line_table_deinit(struct line_table *table);
