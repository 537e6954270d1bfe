/*
 * A frame's size is what the function has yet to take off the stack before it returns, or what it
 * has put there since it began. Either is found by following the paths through its code.
 *
 * Nothing marks a call that never returns, so a path may run on into the next function. The ABI
 * exposes that: a frame is a multiple of 16 bytes at each call, and such a path is off by 8.
 */
#include "unwind/infer.h"

#include <sys/param.h>

#include "base/arch.h"
#include "base/map.h"
#include "base/units.h"
#include "unwind/stack_effect.h"

#ifdef ARCH_X86_64
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

enum {
	MAX_STEPS = 4096, /* instructions, for each of the three ways to a rule */
	MAX_PROLOGUE_DISTANCE = 2048,
	MAX_FRAME_BYTES = 64 * MIB,
	MAX_INSTRUCTION_BYTES = 15,
	MAX_ENDING_BYTES = 8,
	WINDOW_BYTES = 1024,
	CODE_BYTES_PER_TABLE_BYTE = 100, /* about 8 where all functions have entries */
	NUMBERED_REGS = 16,
	UNKNOWN = 0,
};

/* What a register held where the path began, plus an offset. */
struct value {
	uint8_t base; /* REG_SP, REG_FP or UNKNOWN */
	int64_t offset;
};

struct path {
	uint64_t pc;
	struct value sp, fp;
	struct value call_sp; /* at the last call */
	/* Where each preserved register was first pushed, and last popped. */
	struct value pushed[NUMBERED_REGS], popped[NUMBERED_REGS];
};

struct search {
	const struct elf_file *file;
	struct effect_decoder decoder;
	uint8_t window[WINDOW_BYTES];
	uint64_t window_start, window_size;
	size_t steps_left;
	uint64_t goal; /* an address, or 0 for a return */
	VEC(struct path) forks;
	struct map seen;
};

static void search_deinit(struct search *search)
{
	effect_decoder_deinit(&search->decoder);
	vec_deinit(&search->forks);
	map_deinit(&search->seen);
}

static struct stack_effect effect_at(struct search *search, uint64_t pc)
{
	uint64_t offset = pc - search->window_start;

	if (offset >= search->window_size || search->window_size - offset < MAX_INSTRUCTION_BYTES) {
		const Elf64_Phdr *segment = elf_file_segment_at(search->file, pc);

		offset = search->window_size = 0;
		if (!segment || !(segment->p_flags & PF_X))
			return (struct stack_effect){ .kind = EFFECT_STOP };

		size_t size = MIN(segment->p_memsz - (pc - segment->p_vaddr), WINDOW_BYTES);

		search->window_start = pc;
		if (elf_file_read_at(search->file, pc, search->window, size))
			search->window_size = size;
	}
	return effect_decode(&search->decoder, search->window + offset,
			     search->window_size - offset, pc);
}

static struct value plus(struct value value, int64_t amount)
{
	return (struct value){ value.base, value.offset + amount };
}

static void pop(struct path *path, uint8_t reg)
{
	struct value *pushed = &path->pushed[reg];

	/* What the path itself has pushed comes back unchanged. */
	if (pushed->base && pushed->base == path->sp.base && pushed->offset == path->sp.offset)
		pushed->base = UNKNOWN;
	else
		path->popped[reg] = path->sp;
	if (reg == REG_FP)
		path->fp.base = UNKNOWN;
	path->sp.offset += 8;
}

static void apply(struct path *path, const struct stack_effect *effect)
{
	path->pc += effect->size;
	switch (effect->kind) {
	case EFFECT_PUSH:
		path->sp.offset -= 8;
		if (!path->pushed[effect->reg].base)
			path->pushed[effect->reg] = path->sp;
		break;
	case EFFECT_POP:
		pop(path, effect->reg);
		break;
	case EFFECT_ADD_TO_SP:
		path->sp.offset += effect->amount;
		break;
	case EFFECT_SP_FROM_FP:
		path->sp = plus(path->fp, effect->amount);
		break;
	case EFFECT_FP_FROM_SP:
		path->fp = plus(path->sp, effect->amount);
		break;
	case EFFECT_LEAVE:
		path->sp = path->fp;
		pop(path, REG_FP);
		break;
	case EFFECT_LOSE_SP:
		path->sp.base = UNKNOWN;
		break;
	case EFFECT_LOSE_FP:
		path->fp.base = UNKNOWN;
		break;
	case EFFECT_CALL:
		path->call_sp = path->sp;
		break;
	case EFFECT_JUMP:
		path->pc = effect->target;
		break;
	default:
		break;
	}
}

static bool is_aligned(struct value cfa, struct value call_sp)
{
	return cfa.base != call_sp.base || (cfa.offset - call_sp.offset) % 16 == 0;
}

/* Whether the path goes on after a call, with the stack as it was at the call before. */
static bool may_call(const struct path *path)
{
	return !path->sp.base || is_aligned(path->sp, path->call_sp);
}

/* Runs until the path ends, and leaves its branches for later. True if it is at the goal. */
static bool follow(struct search *search, struct path *path)
{
	while (search->steps_left) {
		if (search->goal && path->pc == search->goal)
			return true;

		/* A path that has run into another function must not bar the way for a true one. */
		uint64_t key = path->pc << 1 | (path->sp.offset >> 3 & 1);

		if (map_insert(&search->seen, key)->value++)
			return false;
		search->steps_left--;

		struct stack_effect effect = effect_at(search, path->pc);

		if (effect.kind == EFFECT_RETURN)
			return !search->goal && path->sp.base && path->sp.offset >= 0 &&
			       is_aligned(plus(path->sp, 8), path->call_sp);
		if (effect.kind == EFFECT_STOP || (effect.kind == EFFECT_CALL && !may_call(path)))
			return false;
		if (effect.kind == EFFECT_BRANCH) {
			vec_push(&search->forks, *path);
			search->forks.items[search->forks.count - 1].pc = effect.target;
		}
		apply(path, &effect);
		/* Above where it began, a function has left: this is the target of a tail call. */
		if (search->goal && path->sp.base == REG_SP && path->sp.offset > 0)
			return false;
	}
	return false;
}

static bool find_path(struct search *search, uint64_t from, struct value call_sp, uint64_t goal,
		      struct path *found)
{
	map_deinit(&search->seen);
	search->seen = (struct map){};
	search->goal = goal;
	search->forks.count = 0;
	vec_push(&search->forks,
		 { .pc = from, .sp.base = REG_SP, .fp.base = REG_FP, .call_sp = call_sp });
	for (size_t next = 0; next < search->forks.count; next++) {
		*found = search->forks.items[next];
		if (follow(search, found))
			return true;
	}
	return false;
}

/* `top` is the CFA, counted from the same base as the `slots`. `cfa` finds it at the pc. */
static bool make_rule(struct value cfa, struct value top, const struct value *slots,
		      struct arena *arena, struct rule *rule)
{
	struct recipe recipes[NUMBERED_REGS] = { { RECIPE_AT_CFA, .target = REG_RETURN,
						   .offset = -8 } };
	size_t count = 1;

	if (cfa.offset < 8 || cfa.offset > MAX_FRAME_BYTES)
		return false;
	for (int reg = 1; reg < NUMBERED_REGS; reg++)
		if (slots[reg].base == top.base)
			recipes[count++] = (struct recipe){ RECIPE_AT_CFA, .target = reg,
							    .offset = (int32_t)(slots[reg].offset -
										top.offset) };
	*rule = (struct rule){
		.kind = RULE_RECIPES,
		.pc_register = REG_RETURN,
		.recipe_count = count,
		.cfa = { RECIPE_REGISTER, .base = cfa.base, .offset = (int32_t)cfa.offset },
		.recipes =
			(const struct recipe *)arena_copy(arena, recipes, count * sizeof(*recipes)),
	};
	return true;
}

static bool by_epilogue(struct search *search, struct code_place place, struct arena *arena,
			struct rule *rule)
{
	const struct value call_sp = { .base = place.is_return ? REG_SP : UNKNOWN };
	struct path path;

	return find_path(search, place.pc, call_sp, 0, &path) &&
	       make_rule(plus(path.sp, 8), plus(path.sp, 8), path.popped, arena, rule);
}

static bool by_prologue(struct search *search, struct code_place place, struct arena *arena,
			struct rule *rule)
{
	/* The caller's stack pointer, at its own call. */
	const struct value top = { REG_SP, 8 };
	struct path path;

	if (!find_path(search, place.function, top, place.pc, &path))
		return false;
	if (place.is_return && !is_aligned(top, path.sp))
		return false;
	if (path.sp.base == REG_SP)
		return make_rule((struct value){ REG_SP, 8 - path.sp.offset }, top, path.pushed,
				 arena, rule);
	return path.fp.base == REG_SP && make_rule((struct value){ REG_FP, 8 - path.fp.offset },
						   top, path.pushed, arena, rule);
}

/* Whether the bytes before `at` can end a function or its padding. */
static bool follows_function(const uint8_t *at)
{
	static const struct {
		uint8_t size, known;
		const char *start;
	} endings[] = {
		{ 1, 1, "\xc3" },     /* ret */
		{ 1, 1, "\xcc" },     /* int3 */
		{ 2, 1, "\xeb" },     /* jmp */
		{ 5, 1, "\xe9" },     /* jmp */
		{ 2, 2, "\xff\xe0" }, /* jmp *%rax */
		{ 5, 1, "\xe8" },     /* call */
		{ 1, 1, "\x90" },     /* and the rest are nops */
		{ 3, 3, "\x0f\x1f\x00" },
		{ 4, 3, "\x0f\x1f\x40" },
		{ 5, 3, "\x0f\x1f\x44" },
		{ 7, 3, "\x0f\x1f\x80" },
		{ MAX_ENDING_BYTES, 3, "\x0f\x1f\x84" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!memcmp(at - endings[i].size, endings[i].start, endings[i].known))
			return true;
	return false;
}

/*
 * For a nameless function that never returns. From a place after its prologue, the way to the call
 * has the wrong alignment, so the nearest place that has the right one is its start.
 */
static bool by_nearest_prologue(struct search *search, struct code_place place, struct arena *arena,
				struct rule *rule)
{
	const Elf64_Phdr *segment = elf_file_segment_at(search->file, place.pc - 1);
	uint8_t code[MAX_PROLOGUE_DISTANCE];
	size_t size = segment ? MIN(place.pc - segment->p_vaddr, sizeof(code)) : 0;

	if (!place.is_return || !elf_file_read_at(search->file, place.pc - size, code, size))
		return false;
	for (size_t back = 2; back + MAX_ENDING_BYTES <= size && search->steps_left; back++) {
		place.function = place.pc - back;
		if (follows_function(code + size - back) && by_prologue(search, place, arena, rule))
			return true;
	}
	return false;
}

bool infer_rule(const struct elf_file *file, struct code_place place, struct arena *arena,
		struct rule *rule)
{
	_cleanup_(search_deinit) struct search search = { .file = file, .steps_left = MAX_STEPS };

	/* Elsewhere an emulator may map such a file, but the registers are not the code's. */
	if (!IS_X86_64 || file->header.e_machine != EM_X86_64 ||
	    !effect_decoder_init(&search.decoder))
		return false;
	/* A symbol may be the cold part of a function, which starts with the frame in place. */
	if (by_epilogue(&search, place, arena, rule))
		return true;
	search.steps_left = MAX_STEPS;
	if (place.function && by_prologue(&search, place, arena, rule))
		return true;
	search.steps_left = MAX_STEPS;
	return by_nearest_prologue(&search, place, arena, rule);
}

bool infer_suits(const struct elf_file *file)
{
	const Elf64_Shdr *table = elf_file_section(file, ".eh_frame");
	const Elf64_Shdr *text = elf_file_section(file, ".text");

	/* What needs no version of any library may have a C library inside it. */
	return !table || !text || !elf_file_section_of_type(file, SHT_GNU_verneed) ||
	       table->sh_size < text->sh_size / CODE_BYTES_PER_TABLE_BYTE;
}

bool infer_follows_call(const struct elf_file *file, uint64_t address)
{
	/* Without its prefixes, a call through a register or memory has one of these sizes. */
	static const uint8_t indirect_sizes[] = { 2, 3, 4, 6, 7 };
	uint8_t code[7];
	const uint8_t *end = code + sizeof(code);

	if (!elf_file_read_at(file, address - sizeof(code), code, sizeof(code)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(indirect_sizes); i++)
		if (end[-indirect_sizes[i]] == 0xff && (end[1 - indirect_sizes[i]] & 0x38) == 0x10)
			return true;
	return end[-5] == 0xe8;
}
