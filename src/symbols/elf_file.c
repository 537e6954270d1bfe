#include "symbols/elf_file.h"

#include <errno.h>
#include <sys/param.h>

#include "base/arch.h"
#include "base/cursor.h"
#include "base/units.h"
#include "symbols/files.h"

#ifdef ARCH_X86_64
#define HOST_MACHINE EM_X86_64
#else
#define HOST_MACHINE EM_AARCH64
#endif

#define MAX_SEGMENTS 256
#define MAX_SECTION_NAMES_BYTES (1 * MIB)
#define MAX_NOTE_BYTES 2048
/* Half of the memory that the agent's unit allows. */
#define MAX_TOTAL_TABLE_BYTES (256 * MIB)
#define MAX_HOLE_BYTES (64 * KIB)

static uint64_t round_up(uint64_t number, uint64_t step)
{
	return (number + step - 1) / step * step;
}

static bool is_inside(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
	return is_inside(file, offset, size) &&
	       pread(file->fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool elf_file_stores(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	uint64_t end = offset + size, hole_bytes = 0;

	if (!is_inside(file, offset, size))
		return false;
	while (size > MAX_HOLE_BYTES && offset < end) {
		off_t hole = lseek(file->fd, (off_t)offset, SEEK_HOLE);

		if (hole < (off_t)offset || (uint64_t)hole >= end)
			break;

		off_t data = lseek(file->fd, hole, SEEK_DATA);

		if (data <= hole && (data >= 0 || errno != ENXIO))
			break;
		offset = data < 0 ? end : MIN((uint64_t)data, end);
		hole_bytes += offset - hole;
	}
	return hole_bytes <= size / 2;
}

bool elf_file_charge(const struct elf_file *file, size_t bytes)
{
	struct table_account *account = file->account;

	if (!account)
		return true;
	/* No table takes more than half of what is left, so large ones leave room for small. */
	if (bytes > (MAX_TOTAL_TABLE_BYTES - *account->total_bytes) / 2) {
		account->refused = true;
		return false;
	}
	account->bytes += bytes;
	*account->total_bytes += bytes;
	return true;
}

void elf_file_refund(const struct elf_file *file, size_t bytes)
{
	if (!file->account)
		return;
	file->account->bytes -= bytes;
	*file->account->total_bytes -= bytes;
}

void table_account_clear(struct table_account *account)
{
	if (account->bytes)
		*account->total_bytes -= account->bytes;
	account->bytes = 0;
}

struct elf_file *elf_file_use_account(struct elf_file *file, struct table_account *account)
{
	if (!file)
		return NULL;
	file->account = account;
	if (!elf_file_charge(file, file->sections.capacity * sizeof(Elf64_Shdr) +
					   file->section_names_size)) {
		vec_deinit(&file->sections);
		free(take_ptr(&file->section_names));
		file->section_names_size = 0;
	}
	return file;
}

static bool build_id_from_notes(const struct elf_file *file, uint64_t offset, uint64_t size,
				char *hex)
{
	uint8_t bytes[MAX_NOTE_BYTES];
	struct cursor notes = cursor_over(bytes, size < sizeof(bytes) ? size : sizeof(bytes));
	Elf64_Nhdr note;

	if (!elf_file_read(file, offset, bytes, notes.size))
		return false;
	while (cursor_read(&notes, &note, sizeof(note))) {
		const char *name = cursor_take(&notes, round_up(note.n_namesz, 4));
		const uint8_t *id = cursor_take(&notes, round_up(note.n_descsz, 4));

		if (!name || !id || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    memcmp(name, "GNU", 4) != 0 || note.n_descsz < 2 ||
		    note.n_descsz > BUILD_ID_MAX)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			snprintf(hex + 2 * i, 3, "%02x", id[i]);
		return true;
	}
	return false;
}

static void read_build_id(const struct elf_file *file, char *hex)
{
	const Elf64_Shdr *section = elf_file_section(file, ".note.gnu.build-id");

	hex[0] = '\0';
	if (section && build_id_from_notes(file, section->sh_offset, section->sh_size, hex))
		return;
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE &&
		    build_id_from_notes(file, segment->p_offset, segment->p_filesz, hex))
			return;
}

/* A program runs without section headers, so a file whose headers are bad is still of use. */
static void read_sections(struct elf_file *file)
{
	const Elf64_Ehdr *header = &file->header;

	if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum ||
	    !elf_file_stores(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
		return;
	vec_reserve(&file->sections, header->e_shnum);
	if (!elf_file_read(file, header->e_shoff, file->sections.items,
			   header->e_shnum * sizeof(Elf64_Shdr)))
		return;
	file->sections.count = header->e_shnum;

	const Elf64_Shdr *names = &file->sections.items[header->e_shstrndx];

	file->section_names = elf_file_load(file, names, MAX_SECTION_NAMES_BYTES);
	file->section_names_size = file->section_names ? names->sh_size : 0;
}

static bool read_segments(struct elf_file *file)
{
	const Elf64_Ehdr *header = &file->header;

	if (!header->e_phnum)
		return true;
	if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_SEGMENTS)
		return false;
	vec_reserve(&file->segments, header->e_phnum);
	file->segments.count = header->e_phnum;
	return elf_file_read(file, header->e_phoff, file->segments.items,
			     header->e_phnum * sizeof(Elf64_Phdr));
}

struct elf_file *elf_file_create(int fd)
{
	_cleanup_(elf_file_destroyp) struct elf_file *file = xcalloc(1, sizeof(*file));
	const Elf64_Ehdr *header = &file->header;
	struct stat status;

	file->fd = fd;
	if (fd < 0 || fstat(fd, &status))
		return NULL;
	file->size = status.st_size;
	file->modified_ns = file_modified_ns(&status);
	if (!elf_file_read(file, 0, &file->header, sizeof(file->header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != HOST_MACHINE || !read_segments(file))
		return NULL;
	read_sections(file);
	read_build_id(file, file->build_id);
	return take_ptr(&file);
}

void elf_file_destroy(struct elf_file *file)
{
	closep(&file->fd);
	vec_deinit(&file->segments);
	vec_deinit(&file->sections);
	free(file->section_names);
	free(file);
}

bool elf_file_is_unchanged(struct elf_file *file)
{
	char build_id[sizeof(file->build_id)];
	struct stat status;

	if (fstat(file->fd, &status) || (uint64_t)status.st_size != file->size)
		return false;
	if (file_modified_ns(&status) == file->modified_ns)
		return true;
	/* It may only have been touched. */
	read_build_id(file, build_id);
	if (!build_id[0] || strcmp(build_id, file->build_id) != 0)
		return false;
	file->modified_ns = file_modified_ns(&status);
	return true;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

bool elf_file_read_at(const struct elf_file *file, uint64_t address, void *out, size_t size)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, address);

	return segment && address - segment->p_vaddr + size <= segment->p_filesz &&
	       elf_file_read(file, address - segment->p_vaddr + segment->p_offset, out, size);
}

/* By the exact offset and not the mapping's: lld packs several segments into one page. */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    offset - segment->p_offset >= segment->p_filesz)
			continue;
		*address = offset - segment->p_offset + segment->p_vaddr;
		return true;
	}
	return false;
}

static bool has_contents(const struct elf_file *file, const Elf64_Shdr *section)
{
	return section->sh_type != SHT_NOBITS && section->sh_size &&
	       is_inside(file, section->sh_offset, section->sh_size);
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	vec_for_each(section, &file->sections)
		if (section->sh_name < file->section_names_size &&
		    !strcmp(file->section_names + section->sh_name, name) &&
		    has_contents(file, section))
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_debug_section(const struct elf_file *file, const char *name)
{
	char packed_name[32];

	snprintf(packed_name, sizeof(packed_name), ".z%s", name + 1);
	return elf_file_section(file, name) ?: elf_file_section(file, packed_name);
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	vec_for_each(section, &file->sections)
		if (section->sh_type == type && has_contents(file, section))
			return section;
	return NULL;
}

void *elf_file_load(const struct elf_file *file, const Elf64_Shdr *section, size_t max_size)
{
	if (!section || section->sh_size > max_size || !has_contents(file, section) ||
	    !elf_file_stores(file, section->sh_offset, section->sh_size))
		return NULL;

	_cleanup_free_ char *bytes = xmalloc(section->sh_size + 1);

	bytes[section->sh_size] = '\0';
	if (!elf_file_read(file, section->sh_offset, bytes, section->sh_size))
		return NULL;
	return take_ptr(&bytes);
}
