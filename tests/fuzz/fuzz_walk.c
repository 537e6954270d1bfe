/* Registers and a stack of garbage, walked through the real code of this process. */
#include "base/units.h"
#include "fuzz.h"
#include "unwind/state.h"
#include "unwind/unwinder.h"

enum {
	STACK_ADDRESS = 0x7000,
	MAX_WORDS = 4096,
	RUNS_BETWEEN_TRIMS = 20000,
};

/* A word's top byte may make it a pointer, so that inputs hold wherever the code is loaded. */
#define INTO_STACK (1ULL << 56)
#define INTO_CODE (2ULL << 56)

static uint64_t resolve(const struct space *space, uint64_t word)
{
	if (word >> 56 == INTO_STACK >> 56)
		return STACK_ADDRESS + (uint16_t)word;
	if (word >> 56 != INTO_CODE >> 56)
		return word;

	const struct mapping *mapping =
		&space->mappings.items[(uint8_t)(word >> 48) % space->mappings.count];

	return mapping->start + (uint32_t)word % (mapping->end - mapping->start);
}

static bool run(const uint8_t *data, size_t size)
{
	static struct unwinder *unwinder;
	static struct unwound stack;
	static size_t runs;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!unwinder)
		FUZZ_CHECK(fuzz_succeeded(unwinder_create(WAKE_FOR_EACH_EVENT, &unwinder)));
	if (++runs % RUNS_BETWEEN_TRIMS == 0)
		unwinder_trim(unwinder);

	const struct process *self =
		process_watch(&unwinder->processes, getpid(), getpid(), now_ns);
	struct cursor input = cursor_over(data, size);
	uint64_t regs[ARCH_REG_COUNT];

	for (size_t i = 0; i < ARCH_REG_COUNT; i++)
		regs[i] = resolve(self->space, cursor_u64(&input));

	size_t count = cursor_left(&input) / 8 % MAX_WORDS;
	_cleanup_free_ uint64_t *words = xcalloc(count, sizeof(*words));

	for (size_t i = 0; i < count; i++)
		words[i] = resolve(self->space, cursor_u64(&input));
	unwind_user(unwinder,
		    &(struct user_snapshot){ getpid(), getpid(), now_ns, regs, (uint8_t *)words,
					     STACK_ADDRESS, count * sizeof(*words) },
		    &stack);

	FUZZ_CHECK(stack.depth > 0 && stack.depth <= UNWIND_MAX_DEPTH);
	FUZZ_CHECK(stack.end == STACK_WHOLE ||
		   strcmp(stack.frames[stack.depth - 1]->name, "[truncated]") == 0);
	return stack.frames[0]->kind != FRAME_MARKER;
}

static void add_seeds(fuzz_inputs *seeds)
{
	for (uint64_t mapping = 0; mapping < 16; mapping++) {
		uint64_t words[ARCH_REG_COUNT + 128];

		for (uint64_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = i % 3 ? INTO_CODE | mapping << 48 | (i + 1) * 2477
					 : INTO_STACK | 8 * i;
		words[ARCH_REG_PC] = INTO_CODE | mapping << 48 | 0x12345;
		words[ARCH_REG_SP] = INTO_STACK;
		fuzz_add(seeds, words, sizeof(words));
	}
}

static const struct fuzz_target walk = { "walk", run, add_seeds };
REGISTER(fuzz_targets, walk);
