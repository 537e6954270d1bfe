/* The headers are those of ECMA-335, II.25. */
#include "runtime/dotnet/image.h"

#include <stddef.h>

#include "host/memory.h"

enum {
	DOS_SIGNATURE = 0x5a4d,
	DOS_PE_OFFSET = 0x3c,
	PE_SIGNATURE = 0x4550,
	PE_SECTION_COUNT = 6,
	PE_OPTIONAL_SIZE = 20,
	PE_OPTIONAL = 24,
	OPTIONAL_MAGIC_64 = 0x20b,
	CLI_DIRECTORY_32 = 208,
	CLI_DIRECTORY_64 = 224,
	CLI_HEADER_BYTES = 72,
	CLI_METADATA = 8,
	CLI_NATIVE_HEADER = 64,
	METADATA_SIGNATURE = 0x424a5342,
	SECTION_EXECUTABLE = 0x20000000,
};

/* Returns the address of the optional header, or 0. */
static uint64_t read_sections(struct pe_image *image)
{
	pid_t tid = image->tid;
	uint64_t header = image->base + memory_peek(tid, image->base + DOS_PE_OFFSET, 4);
	uint64_t count = memory_peek(tid, header + PE_SECTION_COUNT, 2);
	uint64_t table = header + PE_OPTIONAL + memory_peek(tid, header + PE_OPTIONAL_SIZE, 2);
	size_t size = count * sizeof(*image->sections);

	if (memory_peek(tid, image->base, 2) != DOS_SIGNATURE ||
	    memory_peek(tid, header, 4) != PE_SIGNATURE || count > PE_MAX_SECTIONS ||
	    memory_read(tid, table, image->sections, size) != size)
		return 0;
	image->section_count = count;
	return header + PE_OPTIONAL;
}

uint64_t pe_address(const struct pe_image *image, uint32_t relative)
{
	for (size_t i = 0; i < image->section_count; i++) {
		const struct pe_section *section = &image->sections[i];
		uint32_t offset = relative - section->address;

		if (offset < section->size)
			return image->base + offset +
			       (image->is_flat ? section->file_offset : section->address);
	}
	return 0;
}

static bool read_cli_header(struct pe_image *image, uint32_t relative)
{
	pid_t tid = image->tid;
	uint64_t header = pe_address(image, relative);

	image->metadata = pe_address(image, memory_peek(tid, header + CLI_METADATA, 4));
	image->native_header = pe_address(image, memory_peek(tid, header + CLI_NATIVE_HEADER, 4));
	return memory_peek(tid, header, 4) == CLI_HEADER_BYTES &&
	       memory_peek(tid, image->metadata, 4) == METADATA_SIGNATURE;
}

bool pe_image_init(struct pe_image *image, pid_t tid, uint64_t base)
{
	*image = (struct pe_image){ .tid = tid, .base = base };

	uint64_t optional = read_sections(image);
	bool is_wide = memory_peek(tid, optional, 2) == OPTIONAL_MAGIC_64;
	uint32_t cli =
		memory_peek(tid, optional + (is_wide ? CLI_DIRECTORY_64 : CLI_DIRECTORY_32), 4);

	if (read_cli_header(image, cli))
		return true;
	image->is_flat = true;
	return read_cli_header(image, cli);
}

uint64_t pe_base_of_code(pid_t tid, uint64_t file_start)
{
	struct pe_image image = { .tid = tid, .base = file_start };

	read_sections(&image);
	for (size_t i = 0; i < image.section_count; i++)
		if (image.sections[i].flags & SECTION_EXECUTABLE)
			return file_start + image.sections[i].file_offset -
			       image.sections[i].address;
	return 0;
}
