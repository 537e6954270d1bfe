/* One table of call frame information, read through libdw. */
#pragma once

#include "symbols/elf_file.h"
#include "unwind/rule.h"

struct cfi;

/* Each returns NULL if the file has no such table that is usable. */
struct cfi *cfi_from_eh_frame(const struct elf_file *file);
struct cfi *cfi_from_debug_frame(const struct elf_file *file);
void cfi_destroy(struct cfi *cfi);

/* The rule points into `arena`. False leaves it as it was. */
bool cfi_rule(struct cfi *cfi, uint64_t address, struct arena *arena, struct rule *rule);
/* The start of the entry that holds the address, which is normally that of a function. */
bool cfi_entry_start(struct cfi *cfi, uint64_t address, uint64_t *start);
