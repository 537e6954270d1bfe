#include "runtime/go/code.h"

#include "base/pattern.h"
#include "unwind/idioms.h"
#include "unwind/object.h"

#define SWITCH_NAME "runtime.systemstack_switch"

struct go_code {
	struct go_table *table; /* NULL before Go 1.18 */
	struct arena line_text; /* of the last answer */
};

void *go_code_open(const struct elf_file *file)
{
	if (!go_file_is_go(file))
		return NULL;

	struct go_code *code = xcalloc(1, sizeof(*code));

	code->table = go_table_create(file);
	return code;
}

void go_code_close(void *state)
{
	struct go_code *code = state;

	go_table_destroyp(&code->table);
	arena_deinit(&code->line_text);
	free(code);
}

/*
 * Before Go 1.21, a goroutine that calls C is made to look as if it would return to the first byte
 * of this function. Like any return address, that is looked up as the byte before it.
 */
static bool precedes_switch(const struct go_table *table, uint64_t address)
{
	struct go_function function;
	char name[GO_NAME_SIZE];

	if (!table || !go_table_function_at(table, address + 1, &function) ||
	    function.address != address + 1)
		return false;
	go_function_name(table, &function, name);
	return !strcmp(name, SWITCH_NAME);
}

char *go_code_name(void *state, uint64_t address, uint64_t *start)
{
	const struct go_code *code = state;
	struct go_function function;
	char name[GO_NAME_SIZE];

	*start = address;
	if (precedes_switch(code->table, address))
		return xstrdup(SWITCH_NAME);
	if (!code->table || !go_table_function_at(code->table, address, &function))
		return NULL;
	go_function_name(code->table, &function, name);
	if (!*name)
		return NULL;
	*start = function.address;
	return xstrdup(name);
}

/* `injected`: a signal handler faked the call, so its caller may stand at any instruction. */
static struct rule rule_for_frame(int32_t frame_size, bool injected, struct arena *arena)
{
	struct rule rule = rule_for_frameless();

	rule.cfa.offset += frame_size;
	rule.is_signal_frame = injected && frame_size;
#ifdef ARCH_ARM64
	if (!frame_size)
		return rule;

	/* The link register is at the frame's bottom. A faked call pushed the one before it. */
	struct recipe *recipes = arena_alloc(arena, 2 * sizeof(*recipes));

	rule.recipes = recipes;
	rule.cfa.offset += injected ? 16 : 0;
	rule.pc_register = injected ? REG_PC : REG_RETURN;
	recipes[rule.recipe_count++] = (struct recipe){ RECIPE_AT_CFA, .target = rule.pc_register,
							.offset = -rule.cfa.offset };
	if (injected)
		recipes[rule.recipe_count++] =
			(struct recipe){ RECIPE_AT_CFA, .target = REG_RETURN, .offset = -16 };
#else
	(void)arena;
#endif
	return rule;
}

/* For the function through which C calls Go: C's own rules may need the register. */
static void restore_frame_pointer(struct rule *rule)
{
#ifdef ARCH_X86_64
	static const struct recipe saved[] = { { RECIPE_AT_CFA, .target = REG_RETURN,
						 .offset = -8 },
					       { RECIPE_AT_CFA, .target = REG_FP, .offset = -16 } };

	rule->recipes = saved;
	rule->recipe_count = ARRAY_SIZE(saved);
#else
	(void)rule;
#endif
}

static bool calls_vdso(const char *name)
{
	return !strcmp(name, "runtime.nanotime1") || !strcmp(name, "runtime.walltime") ||
	       !strcmp(name, "time.now") || !strcmp(name, "runtime.vgetrandom1");
}

/* For a file whose table cannot be read. Assembly's symbols may end in ".abi0". */
static bool is_root(const char *symbol)
{
	return symbol &&
	       pattern_list_matches(
		       "runtime.goexit runtime.goexit.abi0 runtime.mstart runtime.mstart.abi0 "
		       "runtime.rt0_go runtime.rt0_go.abi0 runtime.mcall runtime.mcall.abi0 "
		       "runtime.morestack runtime.morestack.abi0",
		       symbol);
}

void go_code_amend_rule(void *state, uint64_t address, const char *symbol, struct arena *arena,
			struct rule *rule)
{
	const struct go_code *code = state;
	struct go_function function;
	char name[GO_NAME_SIZE];

	if (is_root(symbol))
		rule->kind = RULE_ROOT;
	if (precedes_switch(code->table, address)) {
		*rule = rule_for_frameless();
		return;
	}
	if (rule->is_signal_frame || !code->table ||
	    !go_table_function_at(code->table, address, &function))
		return;
	go_function_name(code->table, &function, name);

	int32_t frame_size = go_function_frame_size(code->table, &function, address);
	/* A callback from C builds its frame so that it leads on to the Go code that called C. */
	bool switches = function.flags & GO_WRITES_SP && strcmp(name, "runtime.cgocallback") != 0;

	if (calls_vdso(name) && frame_size > 0)
		*rule = (struct rule){ .kind = RULE_FRAME_POINTER };
	else if (function.flags & GO_TOP_FRAME || (switches && !calls_vdso(name)) ||
		 !strcmp(name, "runtime.sigtramp"))
		*rule = (struct rule){ .kind = RULE_ROOT };
	else if (frame_size >= 0 && frame_size < INT32_MAX / 2)
		*rule = rule_for_frame(frame_size, !strcmp(name, "runtime.asyncPreempt"), arena);
	if (!strcmp(name, "crosscall2") && frame_size > 8)
		restore_frame_pointer(rule);
}

size_t go_code_lines(void *state, const struct frame *frame, struct source_line *lines,
		     size_t max_lines)
{
	struct go_code *code = state;
	struct go_function function;
	struct go_position position = { .caller = frame->address };
	size_t count = 0;

	if (!code->table || !go_table_function_at(code->table, frame->address, &function))
		return 0;
	arena_deinit(&code->line_text);
	while (position.caller && count < max_lines) {
		go_function_position(code->table, &function, position.caller, &position);
		lines[count++] = (struct source_line){
			.function = arena_strdup(&code->line_text, position.function),
			.file = arena_strdup(&code->line_text, position.file),
			.line = position.line,
		};
	}
	return count;
}

const struct go_table *go_table_of(const struct frame *frame)
{
	if (!frame->object || !frame->object->source || frame->object->source->open != go_code_open)
		return NULL;
	return ((const struct go_code *)frame->object->source_state)->table;
}
