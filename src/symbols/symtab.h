/* One symbol table of an ELF file, sorted by address. The names stay in the file until needed. */
#pragma once

#include "symbols/elf_file.h"

enum symbol_kind {
	SYMBOL_CODE,
	SYMBOL_DATA,
	SYMBOL_KIND_COUNT,
};

struct symtab_entry {
	uint64_t address;
	uint32_t size, name_offset;
};

struct symtab {
	const struct elf_file *file;
	const Elf64_Shdr *table, *strings;
	bool loaded[SYMBOL_KIND_COUNT];
	VEC(struct symtab_entry) entries[SYMBOL_KIND_COUNT];
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. Without a file or such a table, nothing is ever found. */
void symtab_init(struct symtab *symtab, const struct elf_file *file, uint32_t type);
void symtab_deinit(struct symtab *symtab);

/*
 * The most public name of the symbol that holds the address within its own size, or NULL. Free it.
 * A symbol without a size holds only its own address.
 */
char *symtab_name(struct symtab *symtab, enum symbol_kind kind, uint64_t address, uint64_t *start);
/* The name of any entry, defined or not, or NULL. Free it. */
char *symtab_name_by_index(const struct symtab *symtab, uint64_t index);
/* Finds a defined function or variable by its exact name. It reads the whole table. */
bool symtab_find(const struct symtab *symtab, const char *name, uint64_t *address, uint64_t *size);

typedef void symtab_visitor(void *context, const Elf64_Sym *symbol, const char *name);

/* Goes through the defined functions, and keeps nothing. A name is valid only during its visit. */
void symtab_visit_functions(const struct symtab *symtab, symtab_visitor *visit, void *context);
