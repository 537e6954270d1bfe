/*
 * A 64-bit ELF file that is not to be trusted. It is read with pread() and never mapped, so cutting
 * it short cannot raise SIGBUS, and only the parts that are asked for take memory.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "base/vec.h"

enum {
	BUILD_ID_MAX = 64
};

/* The memory that tables read from some files hold. Several accounts share one bounded total. */
struct table_account {
	size_t *total_bytes;
	size_t bytes;
	bool refused; /* a table has been left out for want of room */
};

/* Gives back all that was charged. */
void table_account_clear(struct table_account *account);

struct elf_file {
	int fd;
	uint64_t size, modified_ns;
	Elf64_Ehdr header;
	VEC(Elf64_Phdr) segments;
	VEC(Elf64_Shdr) sections;
	char *section_names;
	size_t section_names_size;
	char build_id[2 * BUILD_ID_MAX + 1]; /* in hex, or "" */
	struct table_account *account;       /* NULL if its tables are not counted */
};

/* Takes the descriptor, which may be -1. Returns NULL unless it is an ELF file for this machine. */
struct elf_file *elf_file_create(int fd);
void elf_file_destroy(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_destroy)

/* From now on, charges the tables of the file, which may be NULL, to the account. Returns it. */
struct elf_file *elf_file_use_account(struct elf_file *file, struct table_account *account);
/* Counts a table that is to stay in memory. If this gives false, do without the table. */
bool elf_file_charge(const struct elf_file *file, size_t bytes);
/* For a table that is freed before its file is closed. */
void elf_file_refund(const struct elf_file *file, size_t bytes);
/* False if the range is outside the file or mostly holes, which cost its maker nothing. */
bool elf_file_stores(const struct elf_file *file, uint64_t offset, uint64_t size);

/* False once other contents have been written over it. */
bool elf_file_is_unchanged(struct elf_file *file);

/* All of `size` bytes, or false. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);
/* The same by the address that the file's own symbols use. */
bool elf_file_read_at(const struct elf_file *file, uint64_t address, void *out, size_t size);
/* The loaded segment that holds an address, in the file or in the zeros after it, or NULL. */
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
/* The address of the code at a file offset. */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* These two find only sections whose contents lie inside the file. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* For a name that starts with ".debug": that section, or its twin that starts with ".zdebug". */
const Elf64_Shdr *elf_file_debug_section(const struct elf_file *file, const char *name);
/* The contents and a NUL, or NULL, as for no section or one above max_size. Free it. */
void *elf_file_load(const struct elf_file *file, const Elf64_Shdr *section, size_t max_size);
