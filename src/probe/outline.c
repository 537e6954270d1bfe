#include "probe/outline.h"

#include <inttypes.h>

#include "base/units.h"
#include "probe/imports.h"
#include "symbols/plt.h"

enum {
	MAX_REGIONS = 16,
	MAX_CALLERS = 64,
	MAX_FRAME_SIZE = (1 << 15) - 1,
	MAX_CALL_BYTES = 8,
	MAX_SKIPPED_BYTES = 128,
	MAX_CODE_BYTES = 512 * MIB,
};

struct disassembly {
	const struct binary *binary;
	const struct function *function;
	struct outline *outline;
	VEC(struct region) regions; /* the function's own comes first */
	instruction_list code;      /* of all of them, in that order */
	struct map starts;          /* the addresses of those instructions */
	struct map targets;         /* and those that they lead to */
};

static void disassembly_deinit(struct disassembly *disasm)
{
	vec_deinit(&disasm->regions);
	vec_deinit(&disasm->code);
	map_deinit(&disasm->starts);
	map_deinit(&disasm->targets);
}

static bool holds(struct region region, uint64_t address)
{
	return address >= region.start && address < region.end;
}

/* Decoding from start to end is right only if no data lies between the instructions. */
static struct error *check_region(const instruction_list *code, struct region region)
{
	_cleanup_(map_deinit) struct map starts = {};

	vec_for_each(instruction, code)
		map_insert(&starts, instruction->address);
	vec_for_each(instruction, code) {
		if (holds(region, instruction->target) && !map_find(&starts, instruction->target))
			return error_new("it jumps into the middle of an instruction at 0x%" PRIx64,
					 instruction->target);
		if (holds(region, instruction->data) && instruction->data != region.start)
			return error_new("it may keep data among its instructions, at 0x%" PRIx64,
					 instruction->data);
	}
	return NULL;
}

static struct error *add_region(struct disassembly *disasm, struct region region)
{
	_cleanup_vec_ instruction_list code = {};

	if (!binary_decode(disasm->binary, region, &code))
		return error_new("its code cannot be decoded to the end");
	TRY(check_region(&code, region));
	vec_push(&disasm->regions, region);
	vec_for_each(instruction, &code) {
		vec_push(&disasm->code, *instruction);
		map_insert(&disasm->starts, instruction->address);
		map_insert(&disasm->targets,
			   instruction->flow == FLOW_CALL ? 0 : instruction->target);
	}
	return NULL;
}

/* The target is a part that the compiler moved away as cold, or another function. */
static bool follow(struct disassembly *disasm, uint64_t target)
{
	struct region region;

	if (disasm->regions.count == MAX_REGIONS || plt_section_at(disasm->binary->file, target) ||
	    !binary_region_at(disasm->binary, target, &region))
		return false;

	_cleanup_error_ struct error *error = add_region(disasm, region);

	return !error && map_find(&disasm->starts, target);
}

static void visit(struct disassembly *disasm, struct instruction instruction)
{
	struct outline *outline = disasm->outline;

	if (instruction.flow == FLOW_RETURN)
		vec_push(&outline->returns, instruction.address);
	if ((instruction.flow != FLOW_JUMP && instruction.flow != FLOW_BRANCH) ||
	    map_find(&disasm->starts, instruction.target))
		return;

	/* A computed jump with the frame in place is a switch, as is every one in a task. */
	bool may_leave = !binary_has_frame_at(disasm->binary, instruction.address);

	if (!instruction.target && (!may_leave || disasm->function->in_task))
		return;
	outline->tail_calls |= may_leave;
	outline->open_ended |= !instruction.target || !follow(disasm, instruction.target);
}

/*
 * A task's function first checks its stack, and starts again once that has grown. The call begins
 * after the last branch to that code, which lies past every return.
 */
static size_t past_stack_check(const struct disassembly *disasm)
{
	const struct instruction *code = disasm->code.items;
	size_t restart = 0, entry = 0;

	for (size_t i = 0; i < disasm->code.count; i++)
		if (code[i].flow == FLOW_JUMP && code[i].target == code[0].address)
			restart = i;
	for (size_t i = 0; i < restart && code[i].flow != FLOW_CALL; i++) {
		size_t calls = 0, at = restart;

		if (code[i].flow != FLOW_BRANCH)
			continue;
		while (at > i + 1 && code[at].address > code[i].target &&
		       (code[at - 1].flow == FLOW_NEXT || code[at - 1].flow == FLOW_CALL))
			calls += code[--at].flow == FLOW_CALL;
		if (code[at].address != code[i].target || calls != 1)
			break;
		entry = i + 1;
	}
	return entry;
}

/*
 * Of the instructions that every call gets to, once and at once, takes the first that is cheap to
 * probe, or else the first that is safe. False if none is.
 */
static bool place_entry(struct disassembly *disasm, size_t first, bool arguments)
{
	const struct instruction *code = disasm->code.items;
	uint64_t frame_size = 0;
	bool placed = false;

	for (size_t i = first; code[i].flow != FLOW_RETURN; i++) {
		if (!code[i].unsafe && (!placed || code[i].emulated)) {
			disasm->outline->entry = code[i].address;
			disasm->outline->frame_size = frame_size;
			placed = true;
		}
		frame_size += code[i].grows_stack;
		if (code[i].emulated || !(arguments ? code[i].inert : code[i].plain) ||
		    frame_size > MAX_FRAME_SIZE || i + 1 == disasm->code.count ||
		    code[i + 1].address != code[i].address + code[i].size ||
		    map_find(&disasm->targets, code[i + 1].address))
			break;
	}
	return placed;
}

static struct error *check_function(const struct function *function)
{
	if (function->chooser)
		return error_new("it only chooses an implementation when the program is loaded");
	return function->refusal ? error_new("%s", function->refusal) : NULL;
}

struct error *outline_init(struct outline *outline, const struct binary *binary,
			   const struct function *function, bool arguments)
{
	_cleanup_(disassembly_deinit) struct disassembly disasm = { .binary = binary,
								    .function = function,
								    .outline = outline };
	struct region own;

	*outline = (struct outline){};
	TRY(check_function(function));
	if (!binary_region_at(binary, function->address, &own) || own.start != function->address)
		return error_new("nothing says where its code ends");
	TRY(add_region(&disasm, own));

	size_t first = function->in_task ? past_stack_check(&disasm) : 0;

	for (size_t i = 0; i < disasm.code.count; i++)
		visit(&disasm, disasm.code.items[i]);
	if (first >= disasm.code.count || disasm.code.items[first].flow == FLOW_RETURN)
		return error_new("it returns at once");
	if (map_find(&disasm.targets, disasm.code.items[first].address))
		return error_new("it loops back to its first instruction, so calls cannot be told "
				 "from turns");
	if (!outline->returns.count && !outline->open_ended)
		return error_new("it never returns");
	if (function->in_task && outline->open_ended)
		return error_new("it jumps to code that cannot be followed");
	if (!place_entry(&disasm, first, arguments))
		return error_new("it begins with instructions, such as AVX's, that the kernel may "
				 "run wrongly under a probe");
	return NULL;
}

/* Whether the bytes at `at` would be a direct call of `target`, if an instruction began there. */
static bool looks_like_call(const uint8_t *at, uint64_t address, uint64_t target)
{
	uint32_t word;

#ifdef ARCH_X86_64
	memcpy(&word, at + 1, sizeof(word));
	return at[0] == 0xe8 && word == (uint32_t)(target - address - 5);
#else
	memcpy(&word, at, sizeof(word));
	return word == (0x94000000 | ((target - address) >> 2 & 0x3ffffff));
#endif
}

static void add_caller(struct outline *outline, const struct binary *binary, uint64_t address)
{
	_cleanup_vec_ instruction_list code = {};
	struct region region;

	if (!binary_region_at(binary, address, &region) || !binary_decode(binary, region, &code))
		return;

	_cleanup_error_ struct error *doubt = check_region(&code, region);

	for (size_t i = 0; !doubt && i + 1 < code.count; i++)
		if (code.items[i].address == address && code.items[i].flow == FLOW_CALL)
			vec_push(&outline->after_calls, code.items[i + 1].address);
}

void outline_find_callers(struct outline *outline, const struct binary *binary,
			  const struct function *function)
{
	const Elf64_Shdr *text = elf_file_section(binary->file, ".text");
	_cleanup_free_ uint8_t *bytes = elf_file_load(binary->file, text, MAX_CODE_BYTES);

	for (uint64_t at = 0;
	     bytes && at + 5 <= text->sh_size && outline->after_calls.count < MAX_CALLERS; at++)
		if (looks_like_call(bytes + at, text->sh_addr + at, function->address))
			add_caller(outline, binary, text->sh_addr + at);
}

/* Such a call is a retpoline's, and may lead anywhere. */
static bool calls_into_middle(const struct binary *binary, const struct instruction *instruction)
{
	struct region callee;

	return instruction->flow == FLOW_CALL &&
	       binary_region_at(binary, instruction->target, &callee) &&
	       callee.start != instruction->target;
}

bool is_self_contained(const struct binary *binary, const struct function *function)
{
	_cleanup_(disassembly_deinit) struct disassembly disasm = { .binary = binary };

	if (function->in_task || !follow(&disasm, function->address))
		return false;
	for (size_t i = 0; i < disasm.code.count; i++) {
		struct instruction instruction = disasm.code.items[i];

		if (instruction.address == function->address && instruction.unsafe)
			return false;
		/* A uretprobe puts another address there, which a setjmp would keep. */
		if (!instruction.ordinary || binary_may_touch_return_address(binary, &instruction))
			return false;
		if (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_RETURN ||
		    reaches_harmless_import(binary, &instruction))
			continue;
		if (!instruction.target || calls_into_middle(binary, &instruction) ||
		    (!map_find(&disasm.starts, instruction.target) &&
		     !follow(&disasm, instruction.target)))
			return false;
	}
	return true;
}

void outline_deinit(struct outline *outline)
{
	vec_deinit(&outline->returns);
	vec_deinit(&outline->after_calls);
}

bool follows_call(const struct elf_file *file, uint64_t offset)
{
	uint8_t bytes[MAX_CALL_BYTES];

	if (!elf_file_read(file, offset - sizeof(bytes), bytes, sizeof(bytes)))
		return false;
	for (size_t size = 2; size <= sizeof(bytes); size++) {
		_cleanup_vec_ instruction_list code = {};

		if (decode_native(bytes + sizeof(bytes) - size, size, 0, &code) == size &&
		    code.count == 1 && code.items[0].flow == FLOW_CALL)
			return true;
	}
	return false;
}

bool distance_to_safe_site(const struct elf_file *file, uint64_t offset, int32_t *distance)
{
	_cleanup_vec_ instruction_list code = {};
	uint8_t bytes[MAX_SKIPPED_BYTES];
	size_t size = sizeof(bytes);

	while (size && !elf_file_read(file, offset, bytes, size))
		size /= 2;
	decode_native(bytes, size, 0, &code);
	vec_for_each(instruction, &code) {
		*distance = (int32_t)instruction->address;
		if (!instruction->unsafe || !instruction->plain)
			return !instruction->unsafe;
	}
	return false;
}
