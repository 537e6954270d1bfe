/* The memory of a Ruby process. Its last byte chooses the version. */
#include "chains.h"
#include "runtime/ruby/methods.h"

enum {
	NAMES = 8, /* after ruby_current_ec */
	EMBEDDED_ARRAY = 0x2007,
};

static bool run(const uint8_t *data, size_t size)
{
	static const uint8_t numbers[][2] = { { 3, 2 }, { 3, 1 }, { 3, 4 }, { 4, 0 } };
	const uint8_t *number = numbers[size ? data[size - 1] % ARRAY_SIZE(numbers) : 0];
	_cleanup_(frame_store_deinit) struct frame_store frames = {};
	struct runtime_process process = { NULL, &frames, FAKE_PID, .parent_pid = FAKE_PID };
	struct object object = { .module = "libruby.so" };
	struct ruby_process *ruby = xcalloc(1, sizeof(*ruby));

	ruby->image =
		(struct ruby_image){ ruby_find_version(number[0], number[1]), FAKE_BASE + NAMES };
	process.layout =
		(struct runtime_layout){ RUNTIME_RUBY,
					 .chain = ruby_make_layout(ruby->image.version, 0) };
	chain_process_init(&ruby->chain, &process, &(struct module){ .object = &object },
			   &ruby_language, &ruby->image);
	fake_process_begin(data, size, NULL);

	bool named = names_stack(runtime_of_kind(RUNTIME_RUBY), ruby, ".take");

	chain_detach(ruby);
	fake_process_end();
	return named;
}

/* Ruby 3.2, in a method of its own that a block has called, and waiting for a Mutex. */
static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_bytes *memory = vec_add(seeds);

	FAKE_WORDS(memory, 0, 0);

	uint64_t text = FAKE_WORDS(memory, 5, 0, 4, 0x656b6174);
	uint64_t names = FAKE_WORDS(memory, EMBEDDED_ARRAY, [4] = text);

	fake_set(memory, FAKE_BASE + NAMES, FAKE_WORDS(memory, EMBEDDED_ARRAY, 0, names));

	uint64_t lines = FAKE_WORDS(memory, 3, 4ULL << 32, 0, 5);
	uint64_t index = FAKE_WORDS(memory, 1 | 1 << 7 | 2 << 14, [8] = 1, [15] = 0);
	uint64_t body = FAKE_WORDS(memory, 60ULL << 32,
				   0x1000, [8] = text, [10] = text, [14] = lines, 0, 3, index);
	uint64_t sequence = FAKE_WORDS(memory, 0, 0, body);
	uint64_t method = FAKE_WORDS(memory, [3] = 1);
	uint64_t slots = FAKE_WORDS(memory, method, 0, 0x55550081, 0x22220001);
	uint64_t stack = FAKE_WORDS(memory, [4] = slots + 16, [8] = 0x1018, 0, sequence, 0,
				    slots + 24, [23] = 0);
	uint64_t thread = FAKE_WORDS(memory, [27] = stack);

	fake_set(memory, FAKE_BASE, FAKE_WORDS(memory, stack, 24, stack, [6] = thread));
	vec_push(memory, 0);
}

static const struct fuzz_target ruby_memory = { "ruby_memory", run, add_seeds };
REGISTER(fuzz_targets, ruby_memory);
