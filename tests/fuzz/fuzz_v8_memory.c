/* The memory of a Node process. It starts with a frame, a return address and libuv's lists. */
#include "runtime/v8/frames.h"
#include "runtime/v8/thread_pool.h"
#include "runtimes.h"
#include "unwind/state.h"

enum {
	FRAME_POINTER = 48,
	RETURN_ADDRESS = 48,
	SLOW_LIST = 56,
	MAIN_LIST = 72,
	PAGE_BYTES = 4096,
};

enum type {
	STRING = 8,
	FUNCTION = 200,
	SHARED,
	SCRIPT,
	SCOPE,
	BYTECODE,
	CODE,
	STREAM,
	INTERPRETER_DATA,
	ARRAY,
};

enum tier {
	INTERPRETED,
	BASELINE,
	MAGLEV,
	TURBOFAN,
};

static const struct v8_layout layout = {
	.function_type = FUNCTION,
	.shared_type = SHARED,
	.script_type = SCRIPT,
	.scope_type = SCOPE,
	.bytecode_type = BYTECODE,
	.code_type = CODE,
	.stream_type = STREAM,
	.interpreter_data_type = INTERPRETER_DATA,
	.function_shared = 8,
	.shared_name = 16,
	.shared_script = 24,
	.scope_first_local = 3,
	.bytecode_start = 24,
	.baseline_kind = BASELINE,
	.code_data = 8,
	.code_positions = 16,
	.code_flags = 32,
	.code_size = 36,
	.code_start = 24,
	.header_size = 32,
	.bytecode_positions = 16,
	.deopt_literals = 1,
	.deopt_shared = 2,
	.deopt_inlinings = 3,
	.position_flag_bits = 1,
	.reads_maglev_exits = true,
	.bytecode_count = 8,
	.bytecode_sizes = { [4] = 1, 2, [12] = 3, [20] = 5 },
};

static struct task_place_ids number_place(const struct task_sink *sink,
					  const struct task_place *place)
{
	(void)sink;
	read_names(place->stack);
	return (struct task_place_ids){};
}

static void add_wait(const struct task_sink *sink, const struct task_wait *wait)
{
	(void)sink;
	FUZZ_CHECK(wait->weight_ns);
}

/* Every address is code, so that any link may be a job's. */
FAKE_FUNCTION(unwinder_frame_at);
FAKE_FUNCTION(unwinder_next_module);

static struct object *fake_node;

const struct frame *fake_unwinder_frame_at(struct unwinder *unwinder, pid_t pid, uint64_t address)
{
	if (!fake_node)
		return real_unwinder_frame_at(unwinder, pid, address);
	return address ? &unknown_frame : NULL;
}

bool fake_unwinder_next_module(struct unwinder *unwinder, pid_t pid, size_t *position,
			       struct module *out)
{
	if (!fake_node)
		return real_unwinder_next_module(unwinder, pid, position, out);
	*out = (struct module){ .object = fake_node };
	return !(*position)++;
}

static bool look_at_pool(void)
{
	const struct task_sink sink = { number_place, add_wait, 0 };
	struct object object = { .module = "node" };
	struct unwinder unwinder = {};
	struct runtime_process process = { .unwinder = &unwinder, .pid = FAKE_PID };
	size_t count = 0;

	fake_node = &object;

	void *pool = thread_pool_attach(&process, &(struct module){ .object = &object });

	if (pool) {
		thread_pool_look(pool, &sink, 0, &count);
		thread_pool_look(pool, &sink, 0, &count);
		thread_pool_end(pool, &sink, UINT64_MAX);
		thread_pool_detach(pool);
	}
	fake_node = NULL;
	notes_deinit(&unwinder.notes);
	return count;
}

static bool name_frame(const uint8_t *data, size_t size)
{
	const struct stack_copy stack = { data, FAKE_BASE, size };
	const struct registers registers = { .values[REG_FP] = FAKE_BASE + FRAME_POINTER,
					     .values[REG_SP] = FAKE_BASE,
					     .known = ~0ULL };
	_cleanup_(jit_frames_deinit) struct jit_frames frames = {};
	const struct jit_process process = { &(struct file_owner){ .tid = FAKE_PID },
					     .frames = &frames };
	struct jit_query query = { stack_copy_word(&stack, FAKE_BASE + RETURN_ADDRESS), 0,
				   &registers, &stack, true };
	struct jit_code code = { .count = 1, .frames = { &unknown_frame } };
	void *v8 = v8_create(&layout);
	struct source_line line = {};

	v8_amend_in_file(v8, &process, &query, &code);
	v8_find(v8, &process, &query, &code);
	v8_forget(v8);
	query.is_exact = false;
	if (v8_find(v8, &process, &query, &code)) {
		FUZZ_CHECK(code.count && code.count <= JIT_MAX_FRAMES);
		jit_source_line(code.frames[0], &line);
		fprintf(fuzz_sink(), "%s %s", line.function, code.frames[0]->module);
	}
	v8_close(v8);
	return line.line == 2;
}

static bool run(const uint8_t *data, size_t size)
{
	static const struct fake_symbol symbols[] = { { "_ZN2v88internal7Version6major_E", 0 },
						      { "_ZN2v88internal7Version6minor_E", 0 },
						      { "slow_io_pending_wq", SLOW_LIST },
						      { "wq", MAIN_LIST },
						      {} };

	fake_process_begin(data, size, symbols);

	bool named = name_frame(data, size), queued = look_at_pool();

	fake_process_end();
	return named && queued;
}

#define INTEGER(number) ((uint64_t)(number) << 32)
#define MAP(memory, type) (FAKE_WORDS(memory, 0, INTEGER(type)) + 1)
#define OBJECT(memory, type, ...) (FAKE_WORDS(memory, MAP(memory, type), __VA_ARGS__) + 1)

/* Its code is in the second line of "a\nbcd", and in the last tier it is inlined in itself. */
static void add_seed(fuzz_bytes *memory, enum tier tier)
{
	FAKE_WORDS(memory, [11] = 0);

	uint64_t text = OBJECT(memory, STRING, INTEGER(5), 0x6463620a61);
	uint64_t positions = OBJECT(memory, ARRAY, INTEGER(2), 0x1000);
	uint64_t bytecode = OBJECT(memory, BYTECODE, INTEGER(3), positions, 0x040005);
	uint64_t scope = OBJECT(memory, SCOPE, 0, 0, 0, text);
	uint64_t script = OBJECT(memory, SCRIPT, text, text, 0, 0, 0, 0, 0, 0);
	uint64_t shared = OBJECT(memory, SHARED, bytecode, scope, script);
	uint64_t literals = OBJECT(memory, ARRAY, INTEGER(1), shared);
	uint64_t inlinings = OBJECT(memory, ARRAY, INTEGER(16), 8, 0);
	uint64_t translation = OBJECT(memory, ARRAY, INTEGER(9), 0x010202000e, 0);
	uint64_t deopt = OBJECT(memory, ARRAY, INTEGER(15), translation, literals, shared,
				inlinings, [16] = 0);
	uint64_t table = tier == BASELINE ? OBJECT(memory, ARRAY, INTEGER(3), 0x200202)
					  : OBJECT(memory, ARRAY, INTEGER(6), 0x108080809000);
	uint64_t code = OBJECT(memory, CODE, tier == BASELINE ? bytecode : deopt, table, 0,
			       tier | INTEGER(64));
	uint64_t stream_map = MAP(memory, STREAM);
	uint64_t job = FAKE_WORDS(memory, 1, 1, 0, FAKE_BASE + MAIN_LIST, FAKE_BASE + MAIN_LIST);

	fake_set(memory, FAKE_BASE + MAIN_LIST, job + 24);
	fake_set(memory, FAKE_BASE + FRAME_POINTER - 8, text);
	fake_set(memory, FAKE_BASE + FRAME_POINTER - 16, OBJECT(memory, FUNCTION, shared));
	fake_set(memory, FAKE_BASE + FRAME_POINTER - 32, bytecode);
	fake_set(memory, FAKE_BASE + FRAME_POINTER - 40, INTEGER(24));
	while (memory->count % 32)
		vec_push(memory, 0);

	uint64_t start = FAKE_WORDS(memory, stream_map, code, 0, 0) + 32;

	/* The instructions, then one safepoint. */
	FAKE_WORDS(memory, [8] = INTEGER(1), 0x91, 0x0109);
	fake_set(memory, code - 1 + 24, start);
	fake_set(memory, FAKE_BASE + RETURN_ADDRESS, start + 8);
	while (memory->count < PAGE_BYTES)
		vec_push(memory, 0);
}

static void add_seeds(fuzz_inputs *seeds)
{
	for (enum tier tier = INTERPRETED; tier <= TURBOFAN; tier++)
		add_seed(vec_add(seeds), tier);
}

static const struct fuzz_target v8_memory = { "v8_memory", run, add_seeds };
REGISTER(fuzz_targets, v8_memory);
