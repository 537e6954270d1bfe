#include "symbols/symtab.h"

#include <sys/param.h>

#include "base/units.h"

#define MAX_SYMBOLS (4 * MIB)
#define MAX_STRINGS_BYTES (512 * MIB)
#define MAX_NAME_BYTES 4096
#define CHUNK_BYTES (64 * KIB)
/* How many strings may end in a name that is sought. */
#define MAX_PLACES 65536
/* How far back to look for a symbol that encloses those after it, and for aliases. */
#define MAX_NEIGHBOURS 32

void symtab_init(struct symtab *symtab, const struct elf_file *file, uint32_t type)
{
	const Elf64_Shdr *table = file ? elf_file_section_of_type(file, type) : NULL;

	*symtab = (struct symtab){ .file = file };
	if (!table || table->sh_link >= file->sections.count ||
	    table->sh_size / sizeof(Elf64_Sym) > MAX_SYMBOLS)
		return;
	symtab->table = table;
	symtab->strings = &file->sections.items[table->sh_link];
}

void symtab_deinit(struct symtab *symtab)
{
	for (int kind = 0; kind < SYMBOL_KIND_COUNT; kind++)
		vec_deinit(&symtab->entries[kind]);
}

/* Reads the table a batch at a time. Zero-initialise it. */
struct symbol_reader {
	Elf64_Sym batch[1024];
	size_t index;
};

static const Elf64_Sym *next_defined(const struct symtab *symtab, struct symbol_reader *reader)
{
	const size_t batch_count = ARRAY_SIZE(reader->batch);
	size_t total = symtab->table ? symtab->table->sh_size / sizeof(Elf64_Sym) : 0;

	while (reader->index < total) {
		size_t left = total - reader->index;

		if (reader->index % batch_count == 0 &&
		    !elf_file_read(symtab->file,
				   symtab->table->sh_offset + reader->index * sizeof(Elf64_Sym),
				   reader->batch,
				   (left < batch_count ? left : batch_count) * sizeof(Elf64_Sym)))
			return NULL;

		const Elf64_Sym *symbol = &reader->batch[reader->index++ % batch_count];

		if (symbol->st_name && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS)
			return symbol;
	}
	return NULL;
}

static bool is_of_kind(const Elf64_Sym *symbol, enum symbol_kind kind)
{
	int type = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_size > UINT32_MAX)
		return false;
	if (kind == SYMBOL_DATA)
		return type == STT_OBJECT && symbol->st_size;
	/* Assembly often leaves out the type. Local labels, and arm64's "$x", have no size either.
	 */
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (type == STT_NOTYPE &&
		(symbol->st_size || ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL));
}

/* Of symbols at one address, those without a size come first, and so are tried last. */
DEFINE_ORDER_THEN(compare_entries, struct symtab_entry, address, size)

static void load(struct symtab *symtab, enum symbol_kind kind)
{
	struct symbol_reader reader = {};

	symtab->loaded[kind] = true;
	for (const Elf64_Sym *symbol; (symbol = next_defined(symtab, &reader));)
		if (is_of_kind(symbol, kind))
			vec_push(&symtab->entries[kind],
				 (struct symtab_entry){ symbol->st_value, symbol->st_size,
							symbol->st_name });
	if (symtab->table && !elf_file_charge(symtab->file, symtab->entries[kind].count *
								    sizeof(struct symtab_entry)))
		vec_deinit(&symtab->entries[kind]);
	vec_sort(&symtab->entries[kind], compare_entries);
}

/* Without its version: "read@@GLIBC_2.2.5" is "read". */
static char *read_name(const struct symtab *symtab, uint32_t offset)
{
	char name[MAX_NAME_BYTES];

	if (offset >= symtab->strings->sh_size)
		return NULL;

	uint64_t left = symtab->strings->sh_size - offset;
	size_t size = left < sizeof(name) ? left : sizeof(name) - 1;

	if (!elf_file_read(symtab->file, symtab->strings->sh_offset + offset, name, size))
		return NULL;
	name[size] = '\0';

	size_t length = strcspn(name, "@");

	return length ? xstrndup(name, length) : NULL;
}

char *symtab_name_by_index(const struct symtab *symtab, uint64_t index)
{
	Elf64_Sym symbol;

	if (!symtab->table || index >= symtab->table->sh_size / sizeof(symbol) ||
	    !elf_file_read(symtab->file, symtab->table->sh_offset + index * sizeof(symbol), &symbol,
			   sizeof(symbol)))
		return NULL;
	return read_name(symtab, symbol.st_name);
}

/* "read" before "__read", and "open" before "open64". */
static bool is_more_public(const char *name, const char *than)
{
	return (COMPARE(strspn(name, "_"), strspn(than, "_"))
			?: COMPARE(strlen(name), strlen(than))
			?: strcmp(name, than)) < 0;
}

char *symtab_name(struct symtab *symtab, enum symbol_kind kind, uint64_t address, uint64_t *start)
{
	if (!symtab->loaded[kind])
		load(symtab, kind);

	const struct symtab_entry *entries = symtab->entries[kind].items, *found = NULL;
	size_t after = vec_upper_bound(&symtab->entries[kind], address, address);
	char *best = NULL;

	for (size_t back = 1; back <= after && back <= MAX_NEIGHBOURS; back++) {
		const struct symtab_entry *entry = &entries[after - back];

		if (found && (entry->address != found->address || (found->size && !entry->size)))
			break;
		if (address - entry->address >= (entry->size ?: 1))
			continue;

		_cleanup_free_ char *name = read_name(symtab, entry->name_offset);

		if (!name || (best && !is_more_public(name, best)))
			continue;
		free(best);
		best = take_ptr(&name);
		found = entry;
		*start = entry->address;
	}
	return best;
}

/* Names are mostly in the order of their symbols, so a stretch of them is read at once. */
struct name_reader {
	char text[2 * MAX_NAME_BYTES];
	uint64_t offset;
	size_t size;
};

static bool read_next_name(const struct symtab *symtab, struct name_reader *reader, uint32_t offset,
			   char name[MAX_NAME_BYTES])
{
	uint64_t at = offset - reader->offset;

	if (offset >= symtab->strings->sh_size)
		return false;
	if (at >= reader->size || !memchr(reader->text + at, '\0', reader->size - at)) {
		at = 0;
		reader->offset = offset;
		reader->size = MIN(symtab->strings->sh_size - offset, sizeof(reader->text));
		if (!elf_file_read(symtab->file, symtab->strings->sh_offset + offset, reader->text,
				   reader->size))
			reader->size = 0;
	}

	size_t length = strnlen(reader->text + at, MIN(reader->size - at, MAX_NAME_BYTES - 1));

	memcpy(name, reader->text + at, length);
	name[length] = '\0';
	name[strcspn(name, "@")] = '\0';
	return name[0];
}

void symtab_visit_functions(const struct symtab *symtab, symtab_visitor *visit, void *context)
{
	struct symbol_reader reader = {};
	struct name_reader names = {};
	char name[MAX_NAME_BYTES];

	for (const Elf64_Sym *symbol; (symbol = next_defined(symtab, &reader));) {
		int type = ELF64_ST_TYPE(symbol->st_info);

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) &&
		    read_next_name(symtab, &names, symbol->st_name, name))
			visit(context, symbol, name);
	}
}

typedef VEC(uint32_t) string_offsets;

/* Lists in order where the strings hold the name, reading them a chunk at a time. */
static void find_places(const struct symtab *symtab, const char *name, string_offsets *places)
{
	const Elf64_Shdr *strings = symtab->strings;
	size_t length = strlen(name) + 1;

	if (!strings || strings->sh_size > MAX_STRINGS_BYTES ||
	    !elf_file_stores(symtab->file, strings->sh_offset, strings->sh_size))
		return;

	/* Chunks overlap, so that each place is whole in just one. */
	size_t chunk_size = CHUNK_BYTES + length - 1;
	_cleanup_free_ char *chunk = xmalloc(chunk_size);

	for (uint64_t offset = 0; offset < strings->sh_size; offset += CHUNK_BYTES) {
		size_t size = MIN(strings->sh_size - offset, chunk_size);

		if (!elf_file_read(symtab->file, strings->sh_offset + offset, chunk, size))
			return;
		for (const char *at = chunk; (at = memmem(at, chunk + size - at, name, length));
		     at++) {
			if (places->count == MAX_PLACES)
				return;
			vec_push(places, offset + (at - chunk));
		}
	}
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

bool symtab_find(const struct symtab *symtab, const char *name, uint64_t *address, uint64_t *size)
{
	_cleanup_vec_ string_offsets places = {};
	struct symbol_reader reader = {};

	find_places(symtab, name, &places);
	for (const Elf64_Sym *symbol; places.count && (symbol = next_defined(symtab, &reader));) {
		if (!bsearch(&symbol->st_name, places.items, places.count, sizeof(*places.items),
			     compare_offsets))
			continue;
		*address = symbol->st_value;
		*size = symbol->st_size;
		return true;
	}
	return false;
}
