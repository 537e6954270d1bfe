#include "runtime/go/image.h"

#include <sys/param.h>

#include "base/units.h"

enum {
	BLOCK_BYTES = 1024,
	BLOCK_COUNT = 128,
	MAX_RELOCATION_BYTES = 128 * MIB,
};

struct block {
	uint64_t end; /* 0 while it holds nothing */
	uint8_t bytes[BLOCK_BYTES];
};

struct relocation {
	uint64_t address, value;
};

struct go_image {
	const struct elf_file *file;
	VEC(struct relocation) relocations; /* by address */
	size_t charged_bytes;
	struct block blocks[BLOCK_COUNT];
};

struct go_image *go_image_create(const struct elf_file *file)
{
	struct go_image *image = xcalloc(1, sizeof(*image));

	image->file = file;
	return image;
}

void go_image_destroy(struct go_image *image)
{
	elf_file_refund(image->file, image->charged_bytes);
	vec_deinit(&image->relocations);
	free(image);
}

const struct elf_file *go_image_file(const struct go_image *image)
{
	return image->file;
}

DEFINE_ORDER(compare_relocations, struct relocation, address)

static void read_relocations(struct go_image *image, const Elf64_Shdr *section)
{
	Elf64_Rela batch[1024];
	size_t total = section->sh_size / sizeof(*batch);
	size_t bytes = total * sizeof(struct relocation);

	if (!elf_file_stores(image->file, section->sh_offset, section->sh_size) ||
	    !elf_file_charge(image->file, bytes))
		return;
	image->charged_bytes += bytes;
	for (size_t done = 0; done < total; done += ARRAY_SIZE(batch)) {
		size_t count = MIN(total - done, ARRAY_SIZE(batch));

		if (!elf_file_read(image->file, section->sh_offset + done * sizeof(*batch), batch,
				   count * sizeof(*batch)))
			return;
		for (size_t i = 0; i < count; i++) {
			uint32_t type = ELF64_R_TYPE(batch[i].r_info);

			if ((type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE) &&
			    batch[i].r_offset % 8 == 0)
				vec_push(&image->relocations,
					 { batch[i].r_offset, batch[i].r_addend });
		}
	}
}

bool go_image_relocate(struct go_image *image)
{
	size_t allowance = MAX_RELOCATION_BYTES;

	vec_for_each(section, &image->file->sections) {
		if (section->sh_type != SHT_RELA || section->sh_size > allowance)
			continue;
		allowance -= section->sh_size;
		read_relocations(image, section);
	}
	vec_sort(&image->relocations, compare_relocations);
	memset(image->blocks, 0, sizeof(image->blocks));
	return image->relocations.count;
}

static void apply_relocations(const struct go_image *image, struct block *block, uint64_t start)
{
	const struct relocation *all = image->relocations.items;
	size_t low = start ? vec_upper_bound(&image->relocations, address, start - 1) : 0;

	for (; low < image->relocations.count && all[low].address - start < BLOCK_BYTES; low++)
		memcpy(block->bytes + (all[low].address - start), &all[low].value, 8);
}

static const uint8_t *block_at(struct go_image *image, uint64_t start)
{
	struct block *block = &image->blocks[start / BLOCK_BYTES % BLOCK_COUNT];

	if (block->end == start + BLOCK_BYTES)
		return block->bytes;
	block->end = start + BLOCK_BYTES;
	memset(block->bytes, 0, BLOCK_BYTES);
	vec_for_each(segment, &image->file->segments) {
		uint64_t from = MAX(start, segment->p_vaddr);
		uint64_t to = MIN(block->end, segment->p_vaddr + segment->p_filesz);

		if (segment->p_type == PT_LOAD && from < to)
			elf_file_read(image->file, segment->p_offset + (from - segment->p_vaddr),
				      block->bytes + (from - start), to - from);
	}
	apply_relocations(image, block, start);
	return block->bytes;
}

void go_image_read(struct go_image *image, uint64_t address, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % BLOCK_BYTES;
		size_t part = MIN(size - done, BLOCK_BYTES - offset);

		memcpy((uint8_t *)out + done, block_at(image, address + done - offset) + offset,
		       part);
		done += part;
	}
}

uint8_t go_image_u8(struct go_image *image, uint64_t address)
{
	return block_at(image, address - address % BLOCK_BYTES)[address % BLOCK_BYTES];
}

uint32_t go_image_u32(struct go_image *image, uint64_t address)
{
	uint32_t value;

	go_image_read(image, address, &value, sizeof(value));
	return value;
}

uint64_t go_image_u64(struct go_image *image, uint64_t address)
{
	uint64_t value;

	go_image_read(image, address, &value, sizeof(value));
	return value;
}

uint32_t go_image_varint(struct go_image *image, uint64_t *address)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; shift < 32; shift += 7) {
		uint8_t byte = go_image_u8(image, (*address)++);

		value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

void go_image_counted_text(struct go_image *image, uint64_t address, char *out, size_t size)
{
	size_t length = go_image_varint(image, &address);

	go_image_text(image, address, out, MIN(length + 1, size));
}

void go_image_text(struct go_image *image, uint64_t address, char *out, size_t size)
{
	size_t length = 0;

	while (length + 1 < size && (out[length] = (char)go_image_u8(image, address + length)))
		length++;
	out[length] = '\0';
}
