/* The objects of a CPython process: tasks, dicts and methods. The last byte chooses the version. */
#include "base/units.h"
#include "runtime/python/streams.h"
#include "runtime/python/tasks.h"
#include "runtime/python/versions.h"
#include "runtimes.h"
#include "unwind/state.h"

enum {
	OLDEST_MINOR = 8,
	VERSION_COUNT = 8,
	FREE_THREADED = 0x80,
	ROUNDS = 3,
	/* Words at the start of the memory. */
	INTERPRETER = 1,
	SET,
	GLOBALS,
	CODE,
	CODE_TYPE,
	TASK_LINK,
};

static size_t waits;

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
	FUZZ_CHECK(wait->weight_ns && wait->first_seen_ns <= wait->last_seen_ns);
	waits++;
}

static uint64_t word(size_t index)
{
	return runtime_read_word(FAKE_PID, FAKE_BASE + 8 * index);
}

static void take_as_copy(struct code_objects *codes, const uint8_t *data, size_t size)
{
	struct python_code_copy copy = {};

	memcpy(&copy, data, size < sizeof(copy) ? size : sizeof(copy));
	code_objects_take_copy(codes, &copy);
	code_objects_frame(codes, &(struct python_frame){ copy.code, copy.fingerprint, 64 });
}

static bool run(const uint8_t *data, size_t size)
{
	const struct task_sink sink = { number_place, add_wait, .start_ns = 1 };
	_cleanup_(frame_store_deinit) struct frame_store frames = {};
	struct unwinder unwinder = {};
	struct runtime_process process = { &unwinder, &frames, FAKE_PID, .parent_pid = FAKE_PID };
	struct python_version version;

	if (!size)
		return false;
	python_find_version(OLDEST_MINOR + data[size - 1] % VERSION_COUNT, &version);
	process.layout.python = version.layout;
	process.layout.python.interpreters = FAKE_BASE;
	process.layout.python.header_extra = data[size - 1] & FREE_THREADED ? 16 : 0;
	fake_process_begin(data, size, NULL);

	_cleanup_(python_heap_deinit) struct python_heap heap = { &process,
								  .offsets = version.objects };
	_cleanup_(code_objects_deinit) struct code_objects codes = { .heap = &heap };
	_cleanup_(python_tasks_deinit) struct python_tasks tasks = {
		&codes, .list = { .set = word(SET), .task_link = word(TASK_LINK) }
	};

	heap.offsets.code_type = word(CODE_TYPE);
	free(methods_qualified_name(&codes.methods, &heap, word(GLOBALS), word(CODE), "take"));
	stream_find_socket(&heap, word(GLOBALS), &(struct stream_socket){});
	dict_find(&heap, word(GLOBALS), "take");
	take_as_copy(&codes, data, size);
	waits = 0;
	/* The memory changes between rounds: the middle one sees only half of it. */
	for (size_t round = 0, count; round < ROUNDS; round++) {
		fake_process_begin(data, round == 1 ? size / 2 : size, NULL);
		python_tasks_look(&tasks, &sink, UINT64_MAX, &count);
	}
	python_tasks_end(&tasks, &sink, INT64_MAX);
	fake_process_end();
	return waits;
}

static uint64_t add_type(fuzz_bytes *memory, const char *name)
{
	uint64_t text = fake_text(memory, name);

	return FAKE_WORDS(memory, [3] = text, [21] = 0);
}

/* Python 3.8, with one function and one task, whose coroutine awaits itself. */
static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_bytes *memory = vec_add(seeds);

	FAKE_WORDS(memory, [INTERPRETER] = FAKE_BASE, [TASK_LINK] = 0);

	uint64_t str_type = add_type(memory, "str"), code_type = add_type(memory, "code");
	uint64_t coroutine_type = add_type(memory, "coroutine");
	uint64_t function_type = add_type(memory, "function");
	uint64_t text = FAKE_WORDS(memory, 1, str_type, 4, 0, 0x64, 0, 0x656b6174);
	uint64_t lines = FAKE_WORDS(memory, 1, 0, 4, 0, 0x01060104);
	uint64_t code = FAKE_WORDS(memory, 1, code_type, [13] = text, text, lines, [21] = 0);
	uint64_t function = FAKE_WORDS(memory, 1, function_type, code, [13] = text);
	uint64_t keys = FAKE_WORDS(memory, 1, 8, 0, 0, 1, 0, 0, text, function);
	uint64_t globals = FAKE_WORDS(memory, 1, 0, 1, 0, keys, 0);
	uint64_t frame = FAKE_WORDS(memory, [4] = code, [13] = 6, 0);
	uint64_t coroutine = FAKE_WORDS(memory, 1, coroutine_type, frame, 0);
	uint64_t task = FAKE_WORDS(memory, [14] = coroutine, text);
	uint64_t reference = FAKE_WORDS(memory, 1, 0, task);
	uint64_t table = FAKE_WORDS(memory, reference, 0);

	fake_set(memory, frame + 72, FAKE_WORDS(memory, 0, coroutine) + 16);
	fake_set(memory, FAKE_BASE + 8ULL * SET, FAKE_WORDS(memory, [5] = table));
	fake_set(memory, FAKE_BASE + 8ULL * GLOBALS, globals);
	fake_set(memory, FAKE_BASE + 8ULL * CODE, code);
	fake_set(memory, FAKE_BASE + 8ULL * CODE_TYPE, code_type);
	vec_push(memory, 0);
}

static const struct fuzz_target python_objects = { "python_objects", run, add_seeds };
REGISTER(fuzz_targets, python_objects);
