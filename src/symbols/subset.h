/*
 * Some sections in an ELF image of their own. libdw is shown these and never the file, for it would
 * unpack every debug section whatever its size, and open any path that the file names.
 */
#pragma once

#include <libelf.h>

#include "symbols/elf_file.h"

struct elf_subset {
	Elf *elf;
	uint8_t *image;
	size_t bytes;               /* that it holds, without the parts that are mapped */
	struct file_window *window; /* NULL unless some part is mapped */
};

struct subset_part {
	const char *name;
	const Elf64_Shdr *section; /* NULL to leave the part out */
	const void *bytes;         /* if set, the contents, in place of the file's */
	bool may_map;              /* if it is large. Then call elf_subset_trim() now and then */
};

/* Unpacks the parts that are compressed. `max_size` bounds together those that are not mapped. */
bool elf_subset_init(struct elf_subset *subset, const struct elf_file *file,
		     const struct subset_part *parts, size_t count, size_t max_size);
void elf_subset_deinit(struct elf_subset *subset);
/* The contents of a part, or NULL. */
const uint8_t *elf_subset_part(const struct elf_subset *subset, const char *name, size_t *size);
/* Gives back the memory that reading the mapped parts has taken. */
void elf_subset_trim(const struct elf_subset *subset);
