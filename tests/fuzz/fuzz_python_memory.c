/* The memory of a CPython process. Its last byte chooses the version. */
#include "base/units.h"
#include "runtime/python/layouts.h"
#include "runtimes.h"
#include "unwind/state.h"

enum {
	CODE_TYPE = 400, /* after _PyRuntime */
	THREAD_POINTER = 0x5000,
	OLDEST_MINOR = 8,
	VERSION_COUNT = 8,
	FIRST_SEED = 3, /* 3.11 */
	SEED_COUNT = 3,
};

FAKE_FUNCTION(python_minor_version);

static int minor;

int fake_python_minor_version(const struct module *module)
{
	return minor ?: real_python_minor_version(module);
}

static bool name_stack(const struct runtime *python, void *state)
{
	static const struct frame native[] = {
		{ "read", "libc.so.6", "", .kind = FRAME_NATIVE },
		{ "_PyEval_EvalFrameDefault", "python3", "", .kind = FRAME_NATIVE },
		{ "_start", "shop", "", .kind = FRAME_NATIVE },
	};
	const struct stack_record record = {
		.header = { .time_ns = NS_PER_S, .thread.tid = FAKE_PID },
		.thread_pointer = THREAD_POINTER,
	};
	struct unwound stack = {};
	struct runtime_facts facts;

	for (size_t i = 0; i < ARRAY_SIZE(native); i++)
		unwound_push(&stack, &native[i], FAKE_BASE + 1024 * i);
	python->amend_stack(state, &(struct runtime_sample){ &record, .asleep = true }, &stack,
			    &facts);
	read_names(&stack);
	return stack.depth > 1 && stack.frames[1]->kind == FRAME_INTERPRETED;
}

static bool run(const uint8_t *data, size_t size)
{
	static const struct fake_symbol symbols[] = { { "_PyRuntime", 0 },
						      { "PyCode_Type", CODE_TYPE },
						      {} };
	const struct runtime *python = runtime_of_kind(RUNTIME_PYTHON);
	_cleanup_(frame_store_deinit) struct frame_store frames = {};
	struct unwinder unwinder = {};
	struct runtime_process process = { &unwinder, &frames, FAKE_PID, .parent_pid = FAKE_PID };
	struct object object = { .module = "python3" };

	minor = OLDEST_MINOR + (size ? data[size - 1] % VERSION_COUNT : 0);
	fake_process_begin(data, size, symbols);

	void *state = python->attach(&process, &(struct module){ .object = &object });
	bool named = state && name_stack(python, state);

	if (state)
		python->detach(state);
	fake_process_end();
	notes_deinit(&unwinder.notes);
	minor = 0;
	return named;
}

/* One thread in one function. Where versions keep a field in different words, each has it. */
static void add_seed(fuzz_bytes *memory, uint8_t version)
{
	static const uint64_t code_sizes[SEED_COUNT] = { 184, 192, 200 };
	const uint64_t take = 0x656b6174, gil = FAKE_BASE + 360;

	FAKE_WORDS(memory, [8] = 0, 72, [14] = 384, [23] = 72, 152, 160, [33] = 70, [43] = 200,
		   [CODE_TYPE / 8 + 4] = code_sizes[version]);
	memcpy(memory->items, "xdebugpy", 8);
	fake_set(memory, FAKE_BASE + CODE_TYPE + 24, fake_text(memory, "code"));

	uint64_t text = FAKE_WORDS(memory, 1, 0, 4, 0, 0x64, take, take);
	uint64_t lines = FAKE_WORDS(memory, 1, 0, 8, 0, 0x02f80de80000d880);
	uint64_t code = FAKE_WORDS(memory, 1, FAKE_BASE + CODE_TYPE, [14] = text, text, text,
				   lines, [24] = 0);
	uint64_t frame = FAKE_WORDS(memory, code, [4] = code, [7] = code + 204, 0);
	uint64_t c_frame = FAKE_WORDS(memory, frame, frame, 0);
	uint64_t thread = FAKE_WORDS(
		memory, [7] = c_frame, [9] = frame, [17] = THREAD_POINTER, [19] = THREAD_POINTER,
		0);
	uint64_t interpreter = FAKE_WORDS(memory, [2] = thread, [9] = thread, [48] = gil);
	/* From 3.13 on, the word at 40 says where the list of interpreters is. */
	uint64_t list = version == 2 ? 216 : 40;

	fake_set(memory, FAKE_BASE + 40, list);
	fake_set(memory, FAKE_BASE + list, interpreter);
	fake_set(memory, FAKE_BASE + list + 8, interpreter);
	fake_set(memory, thread + 16, interpreter);
	fake_set(memory, gil + 8, thread);
	vec_push(memory, FIRST_SEED + version);
}

static void add_seeds(fuzz_inputs *seeds)
{
	for (int version = 0; version < SEED_COUNT; version++)
		add_seed(vec_add(seeds), version);
}

static const struct fuzz_target python_memory = { "python_memory", run, add_seeds };
REGISTER(fuzz_targets, python_memory);
