/*
 * Split DWARF leaves a skeleton of each unit in the program, with its lines. The rest, which has
 * the inlined calls, is in a .dwo file, or with all others in a .dwp file.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/files.h"
#include "symbols/subset.h"

/* Zero-initialise it. */
struct split_unit {
	uint64_t id;
	struct elf_subset subset;
	Dwarf *dwarf;
	Dwarf_Die die;
	bool found;
};

struct split_origin {
	const struct elf_subset *main; /* holds the skeleton */
	const char *path;              /* of the program, as its owner sees it */
	const struct file_owner *owner;
};

/* Loads the rest of a unit, unless that is what it holds. False if there is none to be had. */
bool split_unit_load(struct split_unit *split, Dwarf_Die *skeleton,
		     const struct split_origin *origin);
/* Leaves it empty and ready for use. */
void split_unit_deinit(struct split_unit *split);
