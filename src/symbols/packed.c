#include "symbols/packed.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

static bool read_gnu_header(const struct elf_file *file, const Elf64_Shdr *section,
			    struct packing *out)
{
	struct __attribute__((packed)) {
		char magic[4];
		uint64_t size; /* big-endian */
	} header;

	if (!elf_file_read(file, section->sh_offset, &header, sizeof(header)))
		return false;
	if (!memcmp(header.magic, "ZLIB", sizeof(header.magic)))
		*out = (struct packing){ be64toh(header.size), PACKING_ZLIB, sizeof(header) };
	return true;
}

bool packing_read(const struct elf_file *file, const Elf64_Shdr *section, struct packing *out)
{
	Elf64_Chdr header;

	*out = (struct packing){ .size = section->sh_size };
	if (section->sh_flags & SHF_COMPRESSED) {
		if (!elf_file_read(file, section->sh_offset, &header, sizeof(header)) ||
		    (header.ch_type != PACKING_ZLIB && header.ch_type != PACKING_ZSTD))
			return false;
		*out = (struct packing){ header.ch_size, header.ch_type, sizeof(header) };
	} else if (section->sh_name < file->section_names_size &&
		   !strncmp(file->section_names + section->sh_name, ".zdebug", 7) &&
		   !read_gnu_header(file, section, out)) {
		return false;
	}
	return out->header_size <= section->sh_size;
}

bool packing_unpack(const struct elf_file *file, const Elf64_Shdr *section,
		    const struct packing *packing, uint8_t *out)
{
	if (packing->method == PACKING_NONE)
		return elf_file_read(file, section->sh_offset, out, packing->size);

	_cleanup_free_ uint8_t *contents = elf_file_load(
		file, section, packing->header_size + ZSTD_compressBound(packing->size));
	size_t size = section->sh_size - packing->header_size;
	uLongf unpacked = packing->size;

	if (!contents)
		return false;
	if (packing->method == PACKING_ZSTD)
		return ZSTD_decompress(out, packing->size, contents + packing->header_size, size) ==
		       packing->size;
	return uncompress(out, &unpacked, contents + packing->header_size, size) == Z_OK &&
	       unpacked == packing->size;
}
