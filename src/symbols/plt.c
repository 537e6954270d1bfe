/* A stub jumps through a slot, and the relocation that fills that slot says where to. */
#include "symbols/plt.h"

#include <sys/param.h>

#include "base/arch.h"
#include "base/cursor.h"
#include "base/units.h"
#include "symbols/symtab.h"

#define MAX_RELOCATION_BYTES (64 * MIB)

const Elf64_Shdr *plt_section_at(const struct elf_file *file, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf64_Shdr *section = elf_file_section(file, names[i]);

		if (section && address - section->sh_addr < section->sh_size)
			return section;
	}
	return NULL;
}

#ifdef ARCH_X86_64
enum {
	STUB_ALIGNMENT = 8,
	MAX_STUB_BYTES = 16,
};

/* [endbr64] [bnd] jmp *slot(%rip). Returns 0 if no stub starts here. */
static uint64_t slot_of(const struct elf_file *file, uint64_t start)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	uint8_t code[7];

	if (elf_file_read_at(file, start, code, 4) && !memcmp(code, endbr64, sizeof(endbr64)))
		start += sizeof(endbr64);
	if (!elf_file_read_at(file, start, code, sizeof(code)))
		return 0;

	struct cursor cursor = cursor_over(code, sizeof(code));

	cursor_seek(&cursor, code[0] == 0xf2);
	if (cursor_u16(&cursor) != 0x25ff)
		return 0;

	int32_t distance = (int32_t)cursor_u32(&cursor);

	return start + cursor.offset + distance;
}
#else
enum {
	STUB_ALIGNMENT = 4,
	MAX_STUB_BYTES = 16,
};

/* adrp x16, page; ldr x17, [x16, #offset]. Returns 0 if no stub starts here. */
static uint64_t slot_of(const struct elf_file *file, uint64_t start)
{
	uint32_t code[2];

	if (!elf_file_read_at(file, start, code, sizeof(code)) ||
	    (code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
		return 0;

	uint32_t pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);

	return (start & ~0xfffULL) + (int64_t)(int32_t)(pages << 11) * 2 +
	       (code[1] >> 10 & 0xfff) * 8ULL;
}
#endif

static bool find_relocation(const struct elf_file *file, const char *name, uint64_t slot,
			    Elf64_Rela *out)
{
	const Elf64_Shdr *section = elf_file_section(file, name);
	Elf64_Rela batch[512];
	size_t total = section ? MIN(section->sh_size, MAX_RELOCATION_BYTES) / sizeof(*batch) : 0;

	for (size_t done = 0; done < total; done += ARRAY_SIZE(batch)) {
		size_t count = MIN(total - done, ARRAY_SIZE(batch));

		if (!elf_file_read(file, section->sh_offset + done * sizeof(*batch), batch,
				   count * sizeof(*batch)))
			return false;
		for (size_t i = 0; i < count; i++) {
			*out = batch[i];
			if (out->r_offset == slot)
				return true;
		}
	}
	return false;
}

bool plt_stub_at(const struct elf_file *file, uint64_t address, struct plt_stub *out)
{
	const Elf64_Shdr *section = plt_section_at(file, address);
	uint64_t slot = 0, start = address - address % STUB_ALIGNMENT;
	Elf64_Rela relocation;
	struct symtab imports;

	if (!section)
		return false;
	while (start >= section->sh_addr && address - start < MAX_STUB_BYTES &&
	       !(slot = slot_of(file, start)))
		start -= STUB_ALIGNMENT;
	if (!slot || !(find_relocation(file, ".rela.plt", slot, &relocation) ||
		       find_relocation(file, ".rela.dyn", slot, &relocation)))
		return false;
	*out = (struct plt_stub){ .start = start };
	if (!ELF64_R_SYM(relocation.r_info)) {
		out->chooser = relocation.r_addend;
		return true;
	}
	symtab_init(&imports, file, SHT_DYNSYM);
	out->symbol = symtab_name_by_index(&imports, ELF64_R_SYM(relocation.r_info));
	return out->symbol;
}
