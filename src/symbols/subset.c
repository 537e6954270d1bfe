/* An image is a header, the section headers, their names, and then the contents. */
#include "symbols/subset.h"

#include <sys/param.h>

#include "base/units.h"
#include "symbols/file_window.h"
#include "symbols/packed.h"

#define MIN_MAPPED_BYTES (4 * MIB)
/* libdw may read a few bytes past the end of a corrupt section. */
#define SLACK_BYTES 64

enum {
	MAX_PARTS = 16
};

struct placed_part {
	const struct subset_part *part;
	struct packing packing;
	size_t offset; /* in the image */
	bool is_mapped;
};

struct layout {
	struct placed_part parts[MAX_PARTS];
	size_t count, names_offset, names_size, size, copied_bytes;
	bool has_mapped;
};

static bool place(struct layout *layout, const struct elf_file *file,
		  const struct subset_part *part, size_t max_size)
{
	const Elf64_Shdr *section = part->section;
	struct placed_part *placed = &layout->parts[layout->count++];
	size_t page = getpagesize();

	*placed = (struct placed_part){ .part = part,
					.packing.size = section->sh_size,
					.offset = layout->size };
	if (!part->bytes && (!elf_file_stores(file, section->sh_offset, section->sh_size) ||
			     !packing_read(file, section, &placed->packing)))
		return false;
	placed->is_mapped = part->may_map && !part->bytes && !placed->packing.method &&
			    section->sh_size >= MIN_MAPPED_BYTES;
	if (placed->is_mapped) {
		layout->has_mapped = true;
		placed->offset = roundup(layout->size, page) + section->sh_offset % page;
		layout->size = roundup(placed->offset + section->sh_size, page) + page;
		return true;
	}
	if (placed->packing.size > max_size - layout->copied_bytes)
		return false;
	layout->copied_bytes += placed->packing.size;
	layout->size += roundup(placed->packing.size, 8);
	return true;
}

static bool plan(struct layout *layout, const struct elf_file *file,
		 const struct subset_part *parts, size_t count, size_t max_size)
{
	layout->names_size = 1;
	for (size_t i = 0; i < count; i++)
		layout->names_size += strlen(parts[i].name) + 1;
	layout->names_offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr);
	layout->size = layout->names_offset + roundup(layout->names_size, 8);
	for (size_t i = 0; i < count && i < MAX_PARTS; i++)
		if (parts[i].section && !place(layout, file, &parts[i], max_size))
			return false;
	return layout->copied_bytes || layout->has_mapped;
}

static bool fill(const struct elf_subset *subset, const struct elf_file *file,
		 const struct placed_part *placed)
{
	const Elf64_Shdr *section = placed->part->section;
	uint8_t *contents = subset->image + placed->offset;

	if (placed->part->bytes)
		return memcpy(contents, placed->part->bytes, section->sh_size);
	if (placed->is_mapped)
		return file_window_map(subset->window, contents, file->fd, section->sh_offset,
				       section->sh_size);
	return packing_unpack(file, section, &placed->packing, contents);
}

static void write_headers(uint8_t *image, const struct layout *layout, const struct elf_file *file)
{
	Elf64_Shdr *headers = (Elf64_Shdr *)(image + sizeof(Elf64_Ehdr));
	char *names = (char *)image + layout->names_offset, *name = names + 1;
	Elf64_Ehdr header = {
		.e_type = ET_DYN,
		.e_machine = file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = layout->count + 2,
		.e_shstrndx = layout->count + 1,
	};

	memcpy(header.e_ident, file->header.e_ident, EI_NIDENT);
	memcpy(image, &header, sizeof(header));
	for (size_t i = 0; i < layout->count; i++) {
		const struct placed_part *placed = &layout->parts[i];

		headers[i + 1] = (Elf64_Shdr){
			.sh_name = name - names,
			.sh_type = SHT_PROGBITS,
			.sh_addr = placed->part->section->sh_addr,
			.sh_offset = placed->offset,
			.sh_size = placed->packing.size,
			.sh_addralign = 1,
		};
		name = stpcpy(name, placed->part->name) + 1;
	}
	headers[layout->count + 1] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = layout->names_offset,
		.sh_size = layout->names_size,
	};
}

bool elf_subset_init(struct elf_subset *subset, const struct elf_file *file,
		     const struct subset_part *parts, size_t count, size_t max_size)
{
	_cleanup_(elf_subset_deinit) struct elf_subset made = {};
	struct layout layout = {};

	*subset = made;
	if (!plan(&layout, file, parts, count, max_size))
		return false;
	if (layout.has_mapped && !(made.window = file_window_create(layout.size + SLACK_BYTES)))
		return false;
	made.image = made.window ? made.window->bytes : xcalloc(1, layout.size + SLACK_BYTES);
	made.bytes = layout.copied_bytes;
	for (size_t i = 0; i < layout.count; i++)
		if (!fill(&made, file, &layout.parts[i]))
			return false;
	write_headers(made.image, &layout, file);
	elf_version(EV_CURRENT);
	made.elf = elf_memory((char *)made.image, layout.size);
	if (!made.elf)
		return false;
	*subset = made;
	made = (struct elf_subset){};
	return true;
}

void elf_subset_deinit(struct elf_subset *subset)
{
	elf_end(subset->elf);
	if (subset->window)
		file_window_destroy(subset->window);
	else
		free(subset->image);
	*subset = (struct elf_subset){};
}

const uint8_t *elf_subset_part(const struct elf_subset *subset, const char *name, size_t *size)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)subset->image;
	const Elf64_Shdr *headers = (const Elf64_Shdr *)(header + 1);
	const char *names = (const char *)subset->image + headers[header->e_shstrndx].sh_offset;

	for (size_t i = 1; i < header->e_shstrndx; i++) {
		if (strcmp(names + headers[i].sh_name, name) != 0)
			continue;
		*size = headers[i].sh_size;
		return subset->image + headers[i].sh_offset;
	}
	return NULL;
}

void elf_subset_trim(const struct elf_subset *subset)
{
	if (subset->window)
		file_window_trim(subset->window);
}
