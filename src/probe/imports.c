#include "probe/imports.h"

#include "base/units.h"
#include "symbols/plt.h"

enum {
	STUB_BYTES = 16,
	MAX_NAME_BYTES = 32,
	MAX_RELOCATION_BYTES = 64 * MIB,
};

static const char *const harmless[] = {
	"__stack_chk_fail",
	"__assert_fail",
	"__errno_location",
	"__tls_get_addr",
	"__ctype_b_loc",
	"malloc",
	"calloc",
	"realloc",
	"free",
	"strdup",
	"strtol",
	"strtoul",
	"strtod",
	"memchr",
	"memcmp",
	"memcpy",
	"memmove",
	"memset",
	"__memcpy_chk",
	"__memset_chk",
	"strchr",
	"strcmp",
	"strcpy",
	"strlen",
	"strncmp",
	"strncpy",
	"strrchr",
	"strstr",
	"clock_gettime",
	"gettimeofday",
	"time",
	"exp",
	"log",
	"pow",
	"sqrt",
	"sin",
	"cos",
};

/* The pointer through which the stub that the instruction leads to goes on, or 0. */
static uint64_t slot_of(const struct elf_file *file, const struct instruction *instruction)
{
	_cleanup_vec_ instruction_list stub = {};
	uint8_t bytes[STUB_BYTES];

	if (!plt_section_at(file, instruction->target) ||
	    !elf_file_read_at(file, instruction->target, bytes, sizeof(bytes)))
		return 0;
	decode_native(bytes, sizeof(bytes), instruction->target, &stub);
	vec_for_each(step, &stub)
		if (!step->inert)
			return step->flow == FLOW_JUMP ? step->data : 0;
	return 0;
}

static bool is_harmless(const struct symtab *symbols, uint64_t index)
{
	char name[MAX_NAME_BYTES + 1] = "";
	Elf64_Sym symbol;

	if (!symbols->table ||
	    !elf_file_read(symbols->file, symbols->table->sh_offset + index * sizeof(symbol),
			   &symbol, sizeof(symbol)) ||
	    symbol.st_shndx != SHN_UNDEF ||
	    !elf_file_read(symbols->file, symbols->strings->sh_offset + symbol.st_name, name,
			   MAX_NAME_BYTES))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (strcmp(name, harmless[i]) == 0)
			return true;
	return false;
}

bool reaches_harmless_import(const struct binary *binary, const struct instruction *instruction)
{
	const struct elf_file *file = binary->file;
	/* These slots are the linker's alone: the program cannot point them elsewhere. */
	const Elf64_Shdr *section = elf_file_section(file, ".rela.plt");
	uint64_t slot = slot_of(file, instruction);
	_cleanup_free_ Elf64_Rela *relocations =
		slot ? elf_file_load(file, section, MAX_RELOCATION_BYTES) : NULL;
	struct symtab symbols;

	symtab_init(&symbols, file, SHT_DYNSYM);
	for (size_t i = 0; relocations && i < section->sh_size / sizeof(*relocations); i++)
		if (relocations[i].r_offset == slot)
			return is_harmless(&symbols, ELF64_R_SYM(relocations[i].r_info));
	return false;
}
