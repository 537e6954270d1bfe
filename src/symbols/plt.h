/* The stubs of the procedure linkage table, which have no symbols of their own. */
#pragma once

#include "symbols/elf_file.h"

struct plt_stub {
	uint64_t start;
	char *symbol;     /* what it leads to; free it. NULL if `chooser` picks that */
	uint64_t chooser; /* the address of an IFUNC */
};

/* The section of stubs that holds the address, or NULL. */
const Elf64_Shdr *plt_section_at(const struct elf_file *file, uint64_t address);
bool plt_stub_at(const struct elf_file *file, uint64_t address, struct plt_stub *out);
