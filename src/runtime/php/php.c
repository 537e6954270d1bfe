/*
 * PHP, as a runtime of the recorder. The offsets are those of Zend/zend_compile.h, zend_globals.h,
 * zend_types.h and zend_modules.h in each version's headers.
 */
#include <errno.h>

#include "runtime/chain/chain.h"

struct php_version {
	uint32_t api; /* ZEND_MODULE_API_NO */
	const char *name;
	uint16_t current_frame; /* in executor_globals */
	uint16_t function_file; /* in a zend_op_array. Its first and last lines follow */
};

static const struct php_version versions[] = {
	{ 20210902, "php8.1", 488, 144 },
	{ 20220829, "php8.2", 488, 152 },
	{ 20250925, "php8.5", 512, 168 },
};

/* What is the same in them all. */
enum {
	FRAME_FUNCTION = 24,
	FRAME_PREVIOUS = 48,
	FUNCTION_IS_INTERNAL = 1,
	FUNCTION_NAME = 8,
	FUNCTION_CLASS = 16,
	CLASS_NAME = 8,
	INSTRUCTION_LINE = 24,
	INSTRUCTION_BYTES = 32,
	STRING_HASH = 8,
	STRING_LENGTH = 16,
	STRING_TEXT = 24,
	TABLE_BUCKETS = 16,
	TABLE_USED = 24,
};

/* Where Zend/zend_execute.c pins the frame and the instruction, as indexes into pt_regs. */
#ifdef ARCH_X86_64
enum {
	FRAME_REGISTER = 1,      /* r14 */
	INSTRUCTION_REGISTER = 0 /* r15 */
};
#else
enum {
	FRAME_REGISTER = 27,
	INSTRUCTION_REGISTER = 28
};
#endif

enum frame_load {
	FRAME,
	FUNCTION,
	SOURCE,
	NAME_HASH,
	FILE_HASH,
	LINE,
};

/* Each request may put other functions at the same addresses, so their names' hashes count too. */
static struct chain_layout make_layout(const struct php_version *version, uint64_t globals)
{
	const uint8_t function = CHAIN_WORD(FRAME, FRAME_FUNCTION), type = CHAIN_WORD(FUNCTION, 0);
	const uint8_t name = CHAIN_WORD(FUNCTION, FUNCTION_NAME), file = CHAIN_WORD(SOURCE, 0);
	const uint8_t class = CHAIN_WORD(FUNCTION, FUNCTION_CLASS);

	return (struct chain_layout){
		.root = globals + version->current_frame,
		.thread_loads = { { CHAIN_ROOT, .size = 8 } },
		.first = CHAIN_WORD(0, 0),
		.frame_loads = {
			[FRAME] = { CHAIN_FRAME, .size = FRAME_PREVIOUS + 8 },
			[FUNCTION] = { function, .size = FUNCTION_CLASS + 8 },
			[SOURCE] = { function, 16, type, version->function_file, .mask = FUNCTION_IS_INTERNAL },
			[NAME_HASH] = { name, 8, .offset = STRING_HASH },
			[FILE_HASH] = { file, 8, .offset = STRING_HASH },
			[LINE] = { CHAIN_WORD(FRAME, 0), 4, type, INSTRUCTION_LINE, .mask = FUNCTION_IS_INTERNAL },
		},
		.next = CHAIN_WORD(FRAME, FRAME_PREVIOUS),
		.position = CHAIN_WORD(LINE, 0),
		.function = { function },
		.function_load = FUNCTION,
		.key = { name, class, file, CHAIN_WORD(SOURCE, 8), CHAIN_WORD(NAME_HASH, 0),
			 CHAIN_WORD(FILE_HASH, 0) },
		.instruction_size = INSTRUCTION_BYTES,
		.frame_register = FRAME_REGISTER,
		.instruction_register = INSTRUCTION_REGISTER,
		.pieces = { { .from = class }, { .from = CHAIN_PIECE_WORD(0, CLASS_NAME) }, { .from = name }, { .from = file } },
	};
}

static char *read_string(struct chain_memory *memory, uint64_t string)
{
	return chain_read_text(memory, string + STRING_TEXT,
			       chain_read_word(memory, string + STRING_LENGTH));
}

static char *read_name(struct chain_memory *memory, uint64_t name, uint64_t class)
{
	if (!name)
		return xstrdup("{main}");

	_cleanup_free_ char *bare = read_string(memory, name);

	/* From 8.4, a closure's name already says where it is. */
	if (!bare || !class || !strncmp(bare, "{closure:", 9))
		return take_ptr(&bare);

	_cleanup_free_ char *owner =
		read_string(memory, chain_read_word(memory, class + CLASS_NAME));

	return owner ? xasprintf("%s::%s", owner, bare) : NULL;
}

static void describe(const void *version __attribute__((unused)), struct chain_memory *memory,
		     const __u64 *words, struct chain_function *out)
{
	uint64_t lines = words[CHAIN_WORD(SOURCE, 8)];

	out->name = read_name(memory, words[CHAIN_WORD(FUNCTION, FUNCTION_NAME)],
			      words[CHAIN_WORD(FUNCTION, FUNCTION_CLASS)]);
	out->file = words[CHAIN_WORD(FUNCTION, 0)] & FUNCTION_IS_INTERNAL
			    ? xstrdup(CHAIN_BUILT_IN)
			    : read_string(memory, words[CHAIN_WORD(SOURCE, 0)]);
	out->first_line = (uint32_t)lines;
	out->last_line = lines >> 32;
}

/* While a call begins or an exception is thrown, the instruction is not one of the function's. */
static uint32_t line_of(const struct chain_function *function, uint32_t line)
{
	return line >= function->first_line && line <= function->last_line ? line : 0;
}

static const struct chain_language php = {
	.loop = "execute_ex",
	.plumbing = "ZEND_*_HANDLER* execute_ex.* execute_internal dtrace_execute_*",
	.describe = describe,
	.line = line_of,
};

/* Each extension says what it was built for, and the first is the core. 0 until that is there. */
static uint32_t read_api(pid_t pid, uint64_t registry)
{
	if (!(uint32_t)runtime_read_word(pid, registry + TABLE_USED))
		return 0;

	uint64_t core = runtime_read_word(pid, runtime_read_word(pid, registry + TABLE_BUCKETS));

	return runtime_read_word(pid, core) >> 32;
}

static const struct php_version *find_version(uint32_t api)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].api == api)
			return &versions[i];
	return NULL;
}

static void *attach(struct runtime_process *process, const struct module *module)
{
	uint64_t registry, globals;

	/* Looking up a symbol is slow, and every file of every process comes here. */
	if (!strstr(module->object->module, "php") ||
	    !module_find_symbol(module, "module_registry", &registry, NULL))
		return NULL;
	errno = 0;

	uint32_t api = read_api(process->pid, registry);
	const char *problem =
		errno == EPERM ? "its memory may not be read; see `wallprof doctor`" : NULL;
	const struct php_version *version = find_version(api);

	if (!api && !problem)
		return NULL;
	if (!problem && !version)
		problem = "its version is not known; PHP 8.1, 8.2 and 8.5 are known to work";
	if (!problem && !module_find_symbol(module, "executor_globals", &globals, NULL))
		problem = "it is a thread-safe (ZTS) build; the usual builds are known to work";

	struct chain_process *chain = xcalloc(1, sizeof(*chain));

	chain_process_init(chain, process, module, &php, version);
	snprintf(process->name, sizeof(process->name), "%s", version ? version->name : "php");
	if (problem)
		notes_add(unwinder_notes(process->unwinder),
			  "the PHP functions of %s are not shown: %s", chain->module, problem);
	else
		process->layout = (struct runtime_layout){ RUNTIME_PHP,
							   .chain = make_layout(version, globals) };
	return chain;
}

static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts __attribute__((unused)))
{
	struct chain_context outside;
	const struct chain_context *context = chain_context_of(state, sample, &outside);

	if (context)
		chain_weave(state, context, NULL, sample->weight_ns, stack);
}

static const struct runtime php_runtime = {
	.kind = RUNTIME_PHP,
	.attach = attach,
	.detach = chain_detach,
	.amend_stack = amend_stack,
	.take_record = chain_take_record,
};
REGISTER_RUNTIME(php_runtime);
