/* Times the unwinder on its own stack of about 20 frames, which passes through the C library. */
#include <ucontext.h>

#include "unwind/unwinder.h"
#include "workload.h"

#define ROUNDS 100000

static struct unwinder *unwinder;
static struct unwound stack;
static const uint8_t *stack_top;

static void copy_registers(const mcontext_t *context, uint64_t *regs)
{
#ifdef ARCH_X86_64
	regs[ARCH_REG_PC] = context->gregs[REG_RIP];
	regs[ARCH_REG_SP] = context->gregs[REG_RSP];
	regs[ARCH_REG_FP] = context->gregs[REG_RBP];
#else
	memcpy(regs, context->regs, sizeof(context->regs));
	regs[ARCH_REG_PC] = context->pc;
	regs[ARCH_REG_SP] = context->sp;
#endif
}

FRAME static int measure(const void *a, const void *b)
{
	uint64_t regs[ARCH_REG_COUNT] = {};
	struct source_line line;
	ucontext_t context;

	CHECK(getcontext(&context) == 0);
	copy_registers(&context.uc_mcontext, regs);

	size_t size = (uintptr_t)stack_top - regs[ARCH_REG_SP];
	struct user_snapshot snapshot = { getpid(),         getpid(),          now_ns(), regs,
					  stack_top - size, regs[ARCH_REG_SP], size };

	unwind_user(unwinder, &snapshot, &stack);
	say("first_ns", now_ns() - snapshot.time_ns);

	uint64_t start = now_ns();

	for (int i = 0; i < ROUNDS; i++) {
		snapshot.time_ns = now_ns();
		unwind_user(unwinder, &snapshot, &stack);
	}
	say("each_ns", (now_ns() - start) / ROUNDS);
	CHECK(stack.end == STACK_WHOLE);
	say("frames", stack.depth);
	start = now_ns();
	say("lines", unwinder_source_lines(unwinder, stack.frames[1], &line, 1));
	say("lines_ns", now_ns() - start);
	return a > b;
}

FRAME static void descend(int depth)
{
	int pair[2] = {};

	if (depth)
		descend(depth - 1);
	else
		qsort(pair, 2, sizeof(*pair), measure);
}

int main(int argc, char **argv)
{
	(void)argc;
	stack_top = (const uint8_t *)argv;
	CHECK(!unwinder_create(WAKE_FOR_EACH_EVENT, &unwinder));
	descend(12);
	return 0;
}
