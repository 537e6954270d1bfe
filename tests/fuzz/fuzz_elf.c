/* An ELF file: its symbols, unwind tables, instructions, source lines and embedded debug data. */
#include <sys/param.h>

#include "fuzz.h"
#include "objects.h"
#include "unwind/object.h"

enum {
	SITES = 48,
	STACK_ADDRESS = 0x7000,
};

/* The rule is applied to a stack of garbage: the file itself. */
static void step(const struct rule *rule, const uint8_t *data, size_t size)
{
	const struct stack_copy stack = { data, STACK_ADDRESS, size };
	uint64_t regs[ARCH_REG_COUNT];
	struct registers registers;

	for (size_t i = 0; i < ARCH_REG_COUNT; i++)
		regs[i] = STACK_ADDRESS + 256 + 16 * i;
	regs[ARCH_REG_SP] = STACK_ADDRESS + ARCH_RED_ZONE;
	registers_init(&registers, regs);
	rule_step(rule, &stack, &registers);
}

/* Looks at addresses all over the code, and returns how many had a rule. */
static size_t visit_code(struct object *object, const uint8_t *data, size_t size)
{
	const Elf64_Shdr *text = elf_file_section(object->file, ".text");
	uint64_t start = text ? text->sh_offset : 0, length = text ? text->sh_size : size;
	_cleanup_(object_lines_deinit) struct object_lines reader = {};
	struct source_line lines[4];
	size_t found = 0;

	for (uint64_t at = 0; at < length; at += MAX(length / SITES, 1)) {
		const struct site *site = object_site(object, start + at);
		size_t count = object_source_lines(object, &site->frame, &reader, lines,
						   ARRAY_SIZE(lines));

		FUZZ_CHECK(count <= ARRAY_SIZE(lines));
		for (size_t i = 0; i < count; i++)
			fprintf(fuzz_sink(), "%s %s", lines[i].function, lines[i].file);
		fputs(site->frame.name, fuzz_sink());
		step(&site->rule, data, size);
		step(object_inferred_rule(object, start + at, at & 1), data, size);
		object_may_return_after(object, start + at);
		found += site->rule.kind == RULE_RECIPES;
	}
	return found;
}

static bool visit(struct object *object, const uint8_t *data, size_t size)
{
	uint64_t address, length;
	bool unwound = visit_code(object, data, size);
	bool named = object_find_symbol(object, "stock", &address, &length);

	free(object_symbol_name(object, SYMBOL_DATA, named ? address + 8 : 0, &address));
	object_find_symbol(object, "in_no_table", &address, &length);
	return unwound && named;
}

static bool run(const uint8_t *data, size_t size)
{
	return with_object(data, size, visit);
}

static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_add_files(seeds, "%s/fuzz/seeds/*.so", fuzz_build_folder());
}

static const struct fuzz_target elf = { "elf", run, add_seeds };
REGISTER(fuzz_targets, elf);
