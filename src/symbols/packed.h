/* Compressed sections: ELF's, with zlib or zstd, and GNU's older .zdebug. */
#pragma once

#include "symbols/elf_file.h"

enum packing_method {
	PACKING_NONE,
	PACKING_ZLIB = 1, /* as ch_type counts */
	PACKING_ZSTD = 2,
};

struct packing {
	uint64_t size; /* once unpacked */
	uint32_t method;
	uint32_t header_size;
};

/* False for an unknown method. */
bool packing_read(const struct elf_file *file, const Elf64_Shdr *section, struct packing *out);
/* Fills all of packing->size bytes, or gives false. */
bool packing_unpack(const struct elf_file *file, const Elf64_Shdr *section,
		    const struct packing *packing, uint8_t *out);
