/* The memory of a PHP process. */
#include "chains.h"
#include "unwind/state.h"

enum {
	GLOBALS = 32, /* after module_registry */
	CURRENT_FRAME = 488,
};

static bool run(const uint8_t *data, size_t size)
{
	static const struct fake_symbol symbols[] = { { "module_registry", 0 },
						      { "executor_globals", GLOBALS },
						      {} };
	const struct runtime *php = runtime_of_kind(RUNTIME_PHP);
	_cleanup_(frame_store_deinit) struct frame_store frames = {};
	struct unwinder unwinder = {};
	struct runtime_process process = { &unwinder, &frames, FAKE_PID, .parent_pid = FAKE_PID };
	struct object object = { .module = "php" };

	fake_process_begin(data, size, symbols);

	void *state = php->attach(&process, &(struct module){ .object = &object });
	bool named = state && names_stack(php, state, "take::take");

	if (state)
		php->detach(state);
	fake_process_end();
	notes_deinit(&unwinder.notes);
	return named;
}

/* PHP 8.2, in a method that has called itself. */
static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_bytes *memory = vec_add(seeds);

	FAKE_WORDS(memory, [3] = 1, [(GLOBALS + CURRENT_FRAME) / 8] = 0);
	fake_set(memory, FAKE_BASE + 16, FAKE_WORDS(memory, FAKE_WORDS(memory, 20220829ULL << 32)));

	uint64_t text = FAKE_WORDS(memory, 1, 7, 4, 0x656b6174);
	uint64_t class = FAKE_WORDS(memory, 2, text);
	uint64_t function = FAKE_WORDS(memory, 2, text, class, [19] = text, 9ULL << 32 | 1);
	uint64_t instruction = FAKE_WORDS(memory, [3] = 5);
	uint64_t caller = FAKE_WORDS(memory, instruction, [3] = function, [6] = 0);

	fake_set(memory, FAKE_BASE + GLOBALS + CURRENT_FRAME,
		 FAKE_WORDS(memory, instruction, [3] = function, [6] = caller));
}

static const struct fuzz_target php_memory = { "php_memory", run, add_seeds };
REGISTER(fuzz_targets, php_memory);
