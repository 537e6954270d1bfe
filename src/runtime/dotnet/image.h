/* A PE file with .NET code, as it lies in a process's memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	PE_MAX_SECTIONS = 16
};

struct pe_section {
	char name[8];
	uint32_t size, address, file_size, file_offset, unused[3], flags;
};

struct pe_image {
	pid_t tid;
	uint64_t base;
	bool is_flat; /* a copy of the file, whose sections are not at their addresses */
	uint32_t section_count;
	struct pe_section sections[PE_MAX_SECTIONS];
	uint64_t metadata, native_header; /* addresses; the second is 0 without precompiled code */
};

bool pe_image_init(struct pe_image *image, pid_t tid, uint64_t base);
/* The base of the image whose code is mapped as if its file began at `file_start`, or 0. */
uint64_t pe_base_of_code(pid_t tid, uint64_t file_start);
/* Where a relative address is, or 0. */
uint64_t pe_address(const struct pe_image *image, uint32_t relative);
