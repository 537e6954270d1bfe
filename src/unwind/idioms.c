#include "unwind/idioms.h"

#include "symbols/plt.h"

/* The dynamic loader's entry point calls its initialisers from within this many bytes. */
#define ENTRY_BYTES 96

#ifdef ARCH_X86_64
/* mov $SYS_rt_sigreturn, %rax; syscall */
static const uint8_t sigreturn_code[] = { 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05 };
/* Where the saved registers begin above the stack pointer, and their order. */
#define SIGNAL_REGS_OFFSET 40
static const uint8_t signal_regs[] = {
	8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, REG_PC
};
#else
/* mov x8, #SYS_rt_sigreturn; svc #0 */
static const uint8_t sigreturn_code[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };
#define SIGNAL_REGS_OFFSET 312
static const uint8_t signal_regs[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				       22, 23, 24, 25, 26, 27, 28, 29, 30, 31, REG_PC };
#endif

struct rule rule_for_frameless(void)
{
	struct rule rule = {
		.kind = RULE_RECIPES,
		.pc_register = REG_RETURN,
		.cfa = { .kind = RECIPE_REGISTER, .base = REG_SP },
	};
#ifdef ARCH_X86_64
	static const struct recipe pushed = { RECIPE_AT_CFA, .target = REG_RETURN, .offset = -8 };

	rule.cfa.offset = 8;
	rule.recipes = &pushed;
	rule.recipe_count = 1;
#endif
	return rule;
}

#ifdef ARCH_ARM64
static bool calls_or_moves_stack(uint32_t instruction)
{
	static const struct {
		uint32_t mask, bits;
	} patterns[] = {
		{ 0xfc000000, 0x94000000 }, /* bl */
		{ 0xfeff0000, 0xd63f0000 }, /* blr, with or without authentication */
		{ 0x3f00001f, 0x1100001f }, /* add or sub sp, xN, #N */
		{ 0x3fe0001f, 0x0b20001f }, /* add or sub sp, xN, xM */
		{ 0x3b8003e0, 0x298003e0 }, /* stp xN, xM, [sp, #N]! */
		{ 0x3b200fe0, 0x38000fe0 }, /* str xN, [sp, #N]! */
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if ((instruction & patterns[i].mask) == patterns[i].bits)
			return true;
	return false;
}

/* A leaf keeps its return address in a register. The vDSO is made of such, and has no tables. */
bool idiom_has_no_frame(const struct elf_file *file, uint64_t start, uint64_t address)
{
	uint32_t code[1024];

	if (address - start > sizeof(code))
		return false;

	/* A return address is looked up one byte early, so rounding up takes in its call. */
	size_t count = (address - start + 3) / 4;

	if (count && !elf_file_read_at(file, start, code, count * 4))
		return false;
	for (size_t i = 0; i < count; i++)
		if (calls_or_moves_stack(code[i]))
			return false;
	return true;
}
#else
bool idiom_has_no_frame(const struct elf_file *file, uint64_t start, uint64_t address)
{
	(void)file;
	return address == start;
}
#endif

static struct rule rule_for_signal_frame(struct arena *arena)
{
	struct recipe *recipes = arena_alloc(arena, sizeof(*recipes) * ARRAY_SIZE(signal_regs));

	for (size_t i = 0; i < ARRAY_SIZE(signal_regs); i++)
		recipes[i] = (struct recipe){ .kind = RECIPE_AT_CFA,
					      .target = signal_regs[i],
					      .offset = (int32_t)(SIGNAL_REGS_OFFSET + 8 * i) };
	return (struct rule){
		.kind = RULE_RECIPES,
		.pc_register = REG_PC,
		.recipe_count = ARRAY_SIZE(signal_regs),
		.is_signal_frame = true,
		.cfa = { .kind = RECIPE_REGISTER, .base = REG_SP },
		.recipes = recipes,
	};
}

/* A handler returns to the code's first byte, which is looked up as the one before it. */
static bool is_sigreturn(const struct elf_file *file, uint64_t address)
{
	uint8_t code[2 * sizeof(sigreturn_code) + 1];

	return elf_file_read_at(file, address - sizeof(sigreturn_code), code, sizeof(code)) &&
	       memmem(code, sizeof(code), sigreturn_code, sizeof(sigreturn_code));
}

/* glibc ends the table's entry before the system call, since it would be wrong for the child. */
static bool is_inside_clone(const struct elf_file *file, uint64_t address)
{
#ifdef ARCH_X86_64
	/* syscall; test %rax, %rax; jl error; jz child; ret */
	static const uint8_t before[] = { 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c };
	static const uint8_t after[] = { 0x74, 0x01, 0xc3 };
	const size_t length = sizeof(before) + 1 + sizeof(after);
	uint8_t code[2 * (sizeof(before) + sizeof(after)) + 1];

	if (!elf_file_read_at(file, address - (length - 1), code, sizeof(code)))
		return false;

	const uint8_t *found = memmem(code, length - 1 + sizeof(before), before, sizeof(before));

	return found && !memcmp(found + sizeof(before) + 1, after, sizeof(after));
#else
	(void)file;
	(void)address;
	return false;
#endif
}

/* Whether the address lies in these bytes of code, of which at most 32 are given. */
static bool is_inside(const struct elf_file *file, uint64_t address, const uint8_t *wanted,
		      size_t size, uint64_t *start)
{
	uint8_t code[64];

	if (file->header.e_machine != EM_X86_64 ||
	    !elf_file_read_at(file, address - (size - 1), code, 2 * size - 1))
		return false;

	const uint8_t *found = memmem(code, 2 * size - 1, wanted, size);

	if (found)
		*start = address - (size - 1) + (found - code);
	return found;
}

/* musl's __clone: the parent returns, and the child calls the thread's function. */
static bool rule_for_musl_clone(const struct elf_file *file, uint64_t address, struct rule *rule)
{
	/* syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp; pop %rdi; call *%r9 */
	static const uint8_t code[] = { 0x0f, 0x05, 0x85, 0xc0, 0x75, 0x0f,
					0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1 };
	const size_t child_offset = 6;
	uint64_t start;

	if (!is_inside(file, address, code, sizeof(code), &start))
		return false;
	*rule = address - start < child_offset ? rule_for_frameless()
					       : (struct rule){ .kind = RULE_ROOT };
	rule->starts_threads = true;
	return true;
}

/* What a static program has in place of __syscall_cp_asm if it never cancels a thread. */
static bool ends_sccp(const struct elf_file *file, uint64_t address)
{
	static const uint8_t load[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x08 }; /* mov 8(%rsp), %r9 */
	static const uint8_t end[] = { 0x0f, 0x05, 0xc3 };              /* syscall; ret */
	uint8_t moves[23]; /* of the seven arguments, in the compiler's order */
	uint64_t start;

	return is_inside(file, address, end, sizeof(end), &start) &&
	       elf_file_read_at(file, start - sizeof(moves), moves, sizeof(moves)) &&
	       memmem(moves, sizeof(moves), load, sizeof(load));
}

const char *idiom_name(const struct elf_file *file, uint64_t address, uint64_t *start)
{
	/* mov 16(%rsp), %r9; mov %r11, 8(%rsp); syscall; ret */
	static const uint8_t code[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x10, 0x4c, 0x89,
					0x5c, 0x24, 0x08, 0x0f, 0x05, 0xc3 };
	const size_t bytes_before = 29;

	if (ends_sccp(file, address)) {
		*start = address;
		return "sccp";
	}
	if (!is_inside(file, address, code, sizeof(code), start))
		return NULL;
	*start -= bytes_before;
	return "__syscall_cp_asm";
}

/* lld describes none of the stubs through which libraries are called. */
static bool rule_for_stub(const struct elf_file *file, uint64_t address, struct rule *rule)
{
	const Elf64_Shdr *section = plt_section_at(file, address);

	if (!section)
		return false;
	*rule = rule_for_frameless();
#ifdef ARCH_X86_64
	/* On the way to the lazy resolver, each stub pushes a word, and the first one more. */
	bool is_lazy = section == elf_file_section(file, ".plt") &&
		       elf_file_section_of_type(file, SHT_DYNAMIC);
	uint64_t offset = address - section->sh_addr;

	if (is_lazy && offset < 16)
		rule->cfa.offset += offset < 6 ? 8 : 16;
	else if (is_lazy && offset % 16 >= 11)
		rule->cfa.offset += 8;
#endif
	return true;
}

bool idiom_is_entry(const struct elf_file *file, uint64_t address)
{
	return file->header.e_entry && address - file->header.e_entry < ENTRY_BYTES;
}

bool idiom_rule(const struct elf_file *file, uint64_t address, struct arena *arena,
		struct rule *rule)
{
	if (is_sigreturn(file, address)) {
		*rule = rule_for_signal_frame(arena);
	} else if (is_inside_clone(file, address)) {
		*rule = rule_for_frameless();
		rule->starts_threads = true;
	} else if (idiom_is_entry(file, address)) {
		*rule = (struct rule){ .kind = RULE_ROOT };
	} else {
		return rule_for_musl_clone(file, address, rule) ||
		       rule_for_stub(file, address, rule);
	}
	return true;
}
