/* Finds the files that hold what was stripped from an ELF file. Each function may return NULL. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/files.h"

/* MiniDebugInfo: a small ELF file of symbols, packed into the section .gnu_debugdata. */
struct elf_file *debug_file_embedded(const struct elf_file *file);
/*
 * By build ID and then by .gnu_debuglink, in the owner's root and then in ours. `path` is where the
 * owner sees `file`. $WALLPROF_DEBUG_DIR takes the place of /usr/lib/debug.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct file_owner *owner);
/* The file that dwz moved shared DWARF to, which .gnu_debugaltlink names. */
struct elf_file *debug_file_shared(const struct elf_file *file, const struct file_owner *owner);
